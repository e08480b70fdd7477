import unittest

from greet import greet


class TestGreet(unittest.TestCase):
    def test_english(self):
        self.assertEqual(greet("dear reader"), "Hello, dear!")

    def test_french(self):
        self.assertEqual(greet("madame", "fr"), "Bonjour, madame!")

    @unittest.expectedFailure
    def test_empty_name(self):
        self.assertEqual(greet(""), "Hello, you!")
