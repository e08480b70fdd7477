"""A setup.py that looks at its machine may still give all machines the same requirements."""

import pytest

from ebmend.requirements.declared import python_needs

PYTHON = {"python_version": "3.12"}
ELSEWHERE = "import sys\nfrom setuptools import setup\nif sys.platform == 'x':\n    flags = []\n"


@pytest.mark.parametrize(
    ("code", "is_certain"),
    [
        ("least = '1'\nneeds = [f'a>={least}']", True),
        ("A = 'a>=1'\nneeds = [f'{A}']\nif sys.argv:\n    extras = [A]", True),
        ("least = '1'\nif sys.platform == 'x':\n    least = '2'\nneeds = [f'a>={least}']", False),
        ("needs = list()\nif flags:\n    needs.append('a>=1')", False),
        ("needs = list()\ndef add():\n    needs.append('a>=1')\nif flags:\n    add()", False),
        ("needs = list()\nother = needs\nif flags:\n    other.append('a>=1')", False),
        ("needs = list()\nfill(needs)", False),
        ("needs = list({'x': ['a>=1']}[sys.platform])", False),
        ("from helper import needs", False),
        ("from helper import *", False),
        ("info = {}\nexec(open('a.py').read(), info)\nneeds = info['needs']", False),
    ],
)
def test_a_computed_list_is_certain_if_nothing_that_varies_leads_to_it(code, is_certain):
    files = {"setup.py": f"{ELSEWHERE}{code}\nsetup(install_requires=needs)", "PKG-INFO": "Requires-Dist: a>=1\n"}
    [need] = python_needs(lambda path: files.get(path, ""), ["PKG-INFO"], files, PYTHON, is_patched=False)
    assert (str(need), not need.doubt) == ("a>=1", is_certain)


@pytest.mark.parametrize(
    ("between", "origin"),
    [
        ("\x0c\nother = 1\rif a:\n    needs.append('b')", "setup.py"),
        ("def f():\n    if a:\n        pass\n    else:\n        needs.remove('lib')", "PKG-INFO"),
        ("@changing(needs)\ndef f():\n    pass", "PKG-INFO"),
        ("\x0c\nother = 1\rf(\n    needs,\n)", "PKG-INFO"),
    ],
)
def test_a_list_counts_as_written_unless_any_statement_may_take_from_it(between, origin):
    code = f"needs = ['lib']\n{between}\nsetup(\n    install_requires=needs,\n)"
    files = {"setup.py": code, "PKG-INFO": "Requires-Dist: lib\n"}
    [need] = python_needs(lambda path: files.get(path, ""), ["PKG-INFO"], files, PYTHON, is_patched=False)
    assert need.origin == origin
