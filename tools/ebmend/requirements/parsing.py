"""Parse a stranger's setup files. What is invalid, or has an unexpected shape, reads as empty."""

import ast
import functools
import itertools
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ebmend import toml
from ebmend.errors import EbmendError

ReadText = Callable[[str], str]
"""Gives the text of a file of the package, or nothing if it has none."""


@functools.lru_cache(4)
def parsed_toml(text: str) -> dict[str, Any] | ValueError | EbmendError:
    """A document that its readers share. `EbmendError` is for a limit of `toml.parse`, which pip does not have."""
    try:
        return toml.parse(text, Path("it"))
    except (ValueError, EbmendError) as error:
        return error


def toml_of(text: str) -> dict[str, Any]:
    """Empty if the text is not valid TOML, or is past the limits of `toml.parse`."""
    return document if isinstance(document := parsed_toml(text), dict) else {}


def table_in(document: dict[str, Any], name: str) -> dict[str, Any]:
    """Empty if the document has no such table."""
    return table if isinstance(table := document.get(name), dict) else {}


def strings_in(value: Any) -> list[str] | None:
    """None unless the value is a list of strings."""
    return list(value) if isinstance(value, list | tuple) and all(isinstance(item, str) for item in value) else None


@functools.lru_cache(2)  # setup.py is asked for again after a piece of another file
def parsed_python(code: str) -> ast.Module:
    """Empty if the code is not valid."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def written_list(node: ast.AST | None) -> list[str] | None:
    """None unless the node is a list of strings that is written out."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else None
    return None if items is None else strings_in([getattr(item, "value", None) for item in items])


@functools.lru_cache(1)
def list_given_as(keyword: str, code: str) -> ast.expr | None:
    """The list that `setup()` is given. Of a variable that is only ever added to, its first items are certain."""
    tree = parsed_python(code)
    nodes = _nodes_near(keyword, code)
    given = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword]
    if len(given) != 1 or any(getattr(node, "value", None) == keyword for node in nodes):
        return None
    if not isinstance(given[0], ast.Name):
        return given[0]
    name = given[0].id
    nodes = nodes if name == keyword else _nodes_near(name, code)
    harmless: set[ast.AST] = {given[0]}
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
            harmless.add(node.target)
        elif isinstance(node, ast.Attribute) and node.attr in ("append", "extend"):
            harmless.add(node.value)
        elif isinstance(node, ast.BinOp):
            harmless |= {node.left, node.right}
    others = [node for node in nodes if isinstance(node, ast.Name) and node.id == name and node not in harmless]
    bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.FunctionDef))]
    firsts = [node for body in bodies for node in body if isinstance(node, ast.Assign) and node.targets == others]
    return firsts[0].value if firsts else None


def _nodes_near(word: str, code: str) -> list[ast.AST]:
    """All nodes but those of the statements whose lines lack the word. In a long file, few are left."""
    lines = code.encode(errors="replace").splitlines()  # as Python counts them, and not at a form feed
    counts = [0, *itertools.accumulate(word.encode() in line for line in lines)]

    def may_have_word(node: ast.AST) -> bool:
        if not isinstance(node, ast.stmt) or getattr(node, "decorator_list", None):  # those are above its first line
            return True
        return counts[node.lineno - 1] < counts[node.end_lineno or -1]

    nodes: list[ast.AST] = [parsed_python(code)]
    for node in nodes:
        nodes += filter(may_have_word, ast.iter_child_nodes(node))
    return nodes


def cfg_list(option: str, read: ReadText) -> list[str] | None:
    """None unless setup.cfg writes it out."""
    if option not in read("setup.cfg"):
        return None
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read("setup.cfg"))
        listed = parser.get("options", option)
    except configparser.Error:
        return None
    return None if listed.strip().startswith("file:") else listed.splitlines()
