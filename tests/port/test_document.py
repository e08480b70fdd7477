"""Finding the functions and classes of a file."""

import ast
import random

from ebmend.port import document

BLOCKS = [
    "class A:\n    x = 1\n",
    "class B:\n  def narrow(self):\n    pass\n",
    "class _: pass\n",
    "def f():\n    pass\n",
    "    def m(self):\n        pass\n",
    "    @mark\n    def n(self):\n        pass\n",
    "    class Inner:\n        def deep(self): pass\n",
    "    text = '''\n\ndef quoted():\n\n    def inner(): pass\n'''\n",
    "@mark\n",
    "if x:\n    y = 1\n",
    "else:\n    class C:\n        pass\n",
    "# A comment.\n",
]


def test_a_file_that_is_parsed_in_pieces_has_the_scopes_of_the_whole():
    chance, valid = random.Random(1), 0
    for _ in range(1500):
        data = "\n".join([BLOCKS[0], *chance.choices(BLOCKS, k=5)]).encode()
        try:
            whole = list(document._scopes(ast.parse(data).body, ""))
        except SyntaxError:
            whole = None
        valid += whole is not None
        assert document._scopes_by_piece(data) == whole, data.decode()
    assert valid > 200
