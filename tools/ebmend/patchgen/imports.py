"""Give new code the imports that it needs."""

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ebmend.errors import EbmendError
from ebmend.patchgen.locate import TestLocator
from ebmend.patchgen.module import Definition, PythonFile, SourceEdit, parse, statements, string_of


def _bound_by(node: ast.stmt) -> Iterator[tuple[str, str]]:
    """The names that a statement binds, each with the module that it then is, if it is one."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield (alias.asname, alias.name) if alias.asname else (top, top)
    elif isinstance(node, ast.ImportFrom):
        yield from ((alias.asname or alias.name, "") for alias in node.names)
    elif isinstance(node, Definition):
        yield node.name, ""
    else:
        targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
        targets += [item.optional_vars for item in getattr(node, "items", ())]
        names = (item for target in filter(None, targets) for item in ast.walk(target) if isinstance(item, ast.Name))
        yield from ((name.id, "") for name in names if isinstance(name.ctx, ast.Store))


@lru_cache(16)
def _bound_in(scope: Definition | ast.Module) -> list[tuple[ast.stmt, str, str]]:
    return [(node, *bound) for node in statements(scope.body) for bound in _bound_by(node)]


def parse_import(text: str) -> ast.stmt:
    """`import a`, `from a import b`, or just `a`."""
    text = text.strip()
    try:
        body = getattr(parse(text if text.startswith(("import ", "from ")) else f"import {text}"), "body", [])
    except SyntaxError:
        body = []
    if len(body) != 1 or not isinstance(body[0], ast.Import | ast.ImportFrom):
        raise EbmendError(f"{text!r} is not one import statement", "write `import a` or `from a import b`")
    return body[0]


class Imports:
    """The imports that code at one line of a module can use, and those that it still needs."""

    def __init__(self, module: PythonFile, line: int, inside: Definition | None = None) -> None:
        self._module, self._line = module, line
        self._wanted: dict[str, bool] = {}
        around = [node for node in module.around(line) if node is inside or module.first_line(node) < line]
        self._local = {name for node in around for _, name, _ in _bound_in(node)}
        self._local |= {
            item.arg for node in around if not isinstance(node, ast.ClassDef) for item in ast.walk(node.args)
            if isinstance(item, ast.arg)
        }  # fmt: skip
        self._global = _bound_in(module.tree)
        self._runs_later = any(not isinstance(node, ast.ClassDef) for node in around)

    @property
    def edits(self) -> list[SourceEdit]:
        return [self._module.insert_lines(self._place(early), [text]) for text, early in sorted(self._wanted.items())]

    def module(self, name: str) -> str:
        """What to call a module here. It is imported under another name if its own is taken."""
        alias = name
        while alias in self._local or any(bound == alias and what != name for _, bound, what in self._global):
            alias = f"_{alias}"
        tops = [node for node in self._module.tree.body if node.lineno < self._line]
        if not any((alias, name) in _bound_by(node) for node in tops):
            self._wanted[f"import {name}" + f" as {alias}" * (alias != name)] = name in sys.stdlib_module_names
        return alias

    def has(self, name: str) -> bool:
        """Whether the module imports this name before the code at the line runs."""
        return any(bound == name and (self._runs_later or node.lineno < self._line) for node, bound, _ in self._global)

    def provide(self, expression: ast.AST, given: Sequence[ast.stmt], locator: TestLocator) -> None:
        """Import what an expression names: as given, from a module that the file already uses, or as a module."""
        supplied = set()
        for statement in given:
            names = {name for name, _ in _bound_by(statement)}
            supplied |= names
            if not all(map(self.has, names)) or "." in getattr(statement, "names")[0].name:  # noqa: B009
                self._wanted[ast.unparse(statement)] = False
        nodes = list(ast.walk(expression))
        own = {node.arg for node in nodes if isinstance(node, ast.arg)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        dotted = {
            node.value.id for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
        }
        for name in sorted({node.id for node in nodes if isinstance(node, ast.Name)} - own - supplied):
            if self.has(name) or hasattr(builtins, name):
                continue
            if name in dotted and (name in sys.stdlib_module_names or locator.imported(self._module, name)):
                self._wanted[f"import {name}"] = name in sys.stdlib_module_names
            elif origin := self._origin(name, locator):
                self._wanted[f"from {origin} import {name}"] = False
            else:
                hint = f"say where it comes from, as in --import 'from somewhere import {name}'"
                raise EbmendError(f"{name} is not defined in {self._module.path} above line {self._line}", hint)

    def _origin(self, name: str, locator: TestLocator) -> str | None:
        """A module that has the name, of those that the file imports from. One that defines it beats a re-export."""
        found = []
        for node in self._module.tree.body:
            if isinstance(node, ast.ImportFrom) and node.lineno < self._line:
                other = locator.imported(self._module, node.module or "", node.level)
                for item in statements(other.tree.body) if other else ():
                    if any(bound == name for bound, _ in _bound_by(item)):
                        found.append((isinstance(item, ast.ImportFrom), "." * node.level + (node.module or "")))
        return min(found)[1] if found else None

    def _place(self, early: bool) -> int:
        """The standard library goes first. Others go last, as a file may prepare the path or the environment."""
        module = self._module
        body = [node for node in module.tree.body if module.first_line(node) <= self._line]
        if body and isinstance(body[0], ast.Expr) and string_of(body[0].value) is not None:
            body = body[1:]
        body = [node for node in body if getattr(node, "module", None) != "__future__"]
        head = next((body[:at] for at, node in enumerate(body) if isinstance(node, ast.ClassDef)), body)
        imports = [node for node in head if isinstance(node, ast.Import | ast.ImportFrom)]
        if imports and not early:
            return max(node.end_lineno or 0 for node in body if node.lineno <= (imports[-1].end_lineno or 0)) + 1
        first = next((node for node in imports if not node.col_offset), None) or body[0]
        return module.first_line(first)
