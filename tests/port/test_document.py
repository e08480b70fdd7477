"""Finding the functions and classes of a file."""

import ast
import random

from ebmend.patchgen.module import statements
from ebmend.port.document import FileVersion
from ebmend.port.scopes import Scope

BLOCKS = [
    "class A:\n    x = 1\n",
    "class B:\n  def narrow(self):\n    pass\n",
    "class _: pass\n",
    "def f():\n    pass\n",
    "    def m(self):\n        pass\n",
    "    @mark\n    def n(self):\n        pass\n",
    "    class Inner:\n        def deep(self): pass\n",
    "    class Pair:\n        def one(self): pass\n        def two(self):\n            pass\n",
    "        def third(self): pass\n",
    "    text = '''\n\ndef quoted():\n\n    def inner(): pass\n'''\n",
    "@mark\n",
    "if x:\n    y = 1\n",
    "else:\n    class C:\n        pass\n",
    "# A comment: 'with a quote.\n",
    "try:\n    def tried(): pass\n",
    "except Error:\n    pass\n",
    "async def g(\na,\n) -> 'x:':\n\treturn 1 + \\\n2\n",
    "    def local(self):\n        def hidden(): pass\n# low\n        return {1:\n2}\n",
    "    y = = 1\n",
]


def parsed_scopes(body, prefix=""):
    for node in statements(body):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            start = min(part.lineno for part in (node, *node.decorator_list))
            yield Scope(prefix + node.name, start - 1, node.lineno - 1, node.end_lineno)
            if isinstance(node, ast.ClassDef):
                yield from parsed_scopes(node.body, f"{prefix}{node.name}.")


def tree_of(data):
    try:
        return ast.parse(data)
    except SyntaxError:
        return None


def valid_files(chance, tries):
    """Each as its blocks."""
    drawn = ([BLOCKS[0], *chance.choices(BLOCKS, k=4)] for _ in range(tries))
    return [blocks for blocks in drawn if tree_of("\n".join(blocks))]


def test_the_scopes_are_those_that_pythons_parser_finds():
    files = valid_files(random.Random(1), 2000)
    assert len(files) > 200
    for blocks in files:
        for data in ("\n".join(blocks).encode(), "\n".join(blocks).replace("\n", "\r\n").encode()):
            assert FileVersion("a.py", data).scopes == list(parsed_scopes(tree_of(data).body)), data.decode()


def test_an_edit_breaks_a_file_exactly_if_the_whole_no_longer_parses():
    chance, verdicts = random.Random(2), []
    for blocks in valid_files(chance, 2000):
        original = FileVersion("a.py", "\n".join(blocks).encode())
        for _ in range(5):
            lines, at = list(original.lines), chance.randrange(len(original.lines))
            lines[at : at + chance.randrange(3)] = chance.choice(["", *BLOCKS])
            data = "".join(lines).encode()
            verdicts.append(FileVersion("a.py", data).breaks(original))
            assert verdicts[-1] == (tree_of(data) is None), data.decode()
    assert 200 < sum(verdicts) < len(verdicts) - 200


def test_python_2_has_scopes_and_cannot_be_broken():
    original = FileVersion("a.py", b"def f():\n    print 'one'\n")
    assert [scope.name for scope in original.scopes] == ["f"]
    assert not FileVersion("a.py", b"def f():\n    print 'two'\n").breaks(original)


def test_a_string_that_never_ends_leaves_no_scopes():
    assert not FileVersion("a.py", b'def f():\n    """' + b'\\"""' * 50_000 + b"\n").has_scopes
