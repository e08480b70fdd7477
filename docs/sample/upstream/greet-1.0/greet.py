"""Greetings."""

LANGUAGES = {
    "de": "Hallo",
    "en": "Helo",
    "fr": "Bonjour",
}


def greet(name, language="en"):
    word = LANGUAGES[language]
    first = name.split()[0]
    return f"{word}, {first}!"
