"""From a test's id to the method that it comes from, through imports, inheritance and generated names."""

import ast
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from ebmend.patchgen.expansion import DTYPE, NOT_PARAMETERS, dtype_names, parameter_names
from ebmend.patchgen.module import (
    Function,
    PythonFile,
    UnparsableError,
    last_name,
    parameters_of,
    statements,
    string_of,
)
from ebmend.patchgen.rule import NoMatchError, listed
from ebmend.series.source_tree import SourceTree
from ebmend.test_ids import TestId
from ebmend.wording import did_you_mean

DEVICES = ("cpu", "cuda", "xpu", "mps", "meta", "lazy", "xla", "hpu", "mtia", "privateuse1")
_DEEPEST = 30
_HARMLESS = re.compile(
    r"instantiate_(device_type|parametrized)_tests|super|isinstance|issubclass|hasattr|getattr|skip\w*|\w*[mM]ark\w*|patch"
)
_NO_USE = re.compile(rb"^[ \t]*(?:from \S+ import (?:\([^)]*\)|.*)|class \w+\(.*|instantiate_\w+_tests\(.*)", re.M)


class NotFoundError(NoMatchError):
    """No method in the sources gives rise to the test."""


class TestClass(NamedTuple):
    """A class of tests, and the file that defines it."""

    module: PythonFile
    node: ast.ClassDef


class LocatedTest(NamedTuple):
    """A test, and the place in the sources that it comes from."""

    id: TestId
    """With the file that defines the class, and the class's name as the runner reports it."""
    module: PythonFile
    """Where the function is."""
    function: Function | None
    """None for a whole class."""
    cls: TestClass | None = None
    owner: TestClass | None = None
    """The class that defines the method: `cls`, or one that `cls` has it from."""
    device: str = ""
    parameters: str = ""
    """The part of a generated name that stands for its parameters, such as an operator."""
    dtypes: str = ""

    @property
    def is_generated(self) -> bool:
        return bool(self.function and self.function.name != self.id.name) or bool(self.device) or self.is_in_copy

    @property
    def is_in_copy(self) -> bool:
        """Whether its class is made from `cls` under another name."""
        return bool(self.cls and self.id.cls != self.cls.node.name + self.device.upper())

    @property
    def template(self) -> TestId:
        """The id that stands for every test that is made of the function."""
        owner = self.owner.node.name if self.owner else ""
        return TestId.of(self.module.path, owner, self.function.name if self.function else "")


class TestLocator:
    """Finds tests in the sources by their syntax. No code is run."""

    def __init__(self, sources: SourceTree) -> None:
        self.sources = sources
        self._files = set(sources.python_files)
        self._unparsable: dict[str, UnparsableError] = {}
        self._receivers_of: dict[TestClass, set[str]] = {}
        # Without these, imports in a circle and classes with many bases take exponential time.
        self._classes_by_name: dict[tuple[PythonFile, str, int], TestClass | None] = {}
        self._ancestries: dict[tuple[TestClass, int], list[TestClass]] = {}

    def locate(self, test: TestId) -> LocatedTest:
        """Find the code that a test id comes from. Raises if there is none, or if the id is ambiguous."""
        classes = self.classes(test) if test.cls else []
        found = [hit for cls, device in classes if (hit := self._in_class(test, cls, device))]
        found = found if classes else list(self._rebuilt(test) if test.cls else self._without_class(test))
        if not found:
            raise self._not_found(test, [cls for cls, _ in classes])
        if len(ids := dict.fromkeys(str(hit.id) for hit in found)) > 1:
            raise NoMatchError(f"{test} could be any of {len(ids)} tests", f"name one in full: {listed(list(ids), 5)}")
        _require_made(found[0])
        return found[0]

    @cached_property
    def operator_words(self) -> set[str]:
        """The strings in the files that list operators, as they would stand in a test's name."""
        texts = map(self.sources.read, self.sources.containing("Info("))
        return {
            word.decode().replace(".", "_") for text in texts for word in re.findall(rb"""["']([\w.]+)["']""", text)
        }

    def module(self, path: str) -> Iterator[PythonFile]:
        """Yield the parsed file, or nothing if it cannot be parsed."""
        try:
            yield self.sources.parsed(path, PythonFile)
        except UnparsableError as error:
            self._unparsable[path] = error

    def defining(self, keyword: str, name: str) -> Iterator[PythonFile]:
        """Yield the files whose text has `def NAME` or `class NAME`, as `keyword` says."""
        pattern = re.compile(rb"%b\s+%b\b" % (keyword.encode(), re.escape(name.encode())))
        for path in self.sources.containing(name):
            if not name.isascii() or pattern.search(self.sources.read(path)):
                yield from self.module(path)

    def imported(self, module: PythonFile, name: str, level: int = 0) -> PythonFile | None:
        """Tests put their own folders on the path, so a module is looked for beside the importer and above it."""
        folder, tail = posixpath.dirname(module.path), name.replace(".", "/")
        folders = [folder]
        while folder:
            folders.append(folder := posixpath.dirname(folder))
        for folder in folders[level - 1 : level] if level else [*folders, "src"]:
            for path in (posixpath.join(folder, tail + ".py"), posixpath.join(folder, tail, "__init__.py")):
                if path in self._files and path != module.path:
                    return next(self.module(path), None)
        return None

    def lookup(self, module: PythonFile, name: str, depth: int = 0) -> TestClass | None:
        """The class that a name in a module stands for. For `B = make(A)`, that is A."""
        if (key := (module, name, depth)) not in self._classes_by_name:
            self._classes_by_name[key] = self._lookup(*key)
        return self._classes_by_name[key]

    def _lookup(self, module: PythonFile, name: str, depth: int) -> TestClass | None:
        nodes = list(statements(module.tree.body)) if depth < _DEEPEST else []
        for node in reversed(nodes):
            found = None
            if isinstance(node, ast.ClassDef) and node.name == name:
                return TestClass(module, node)
            if isinstance(node, ast.ImportFrom):
                alias = next((alias for alias in node.names if (alias.asname or alias.name) in (name, "*")), None)
                other = alias and self.imported(module, node.module or "", node.level)
                if alias and other and (alias.name != "*" or name.encode() in other.data):
                    found = self.lookup(other, name if alias.name == "*" else alias.name, depth + 3)
            elif isinstance(node, ast.Assign) and last_name(node.targets[0]) == name:
                value = node.value.args[0] if isinstance(node.value, ast.Call) and node.value.args else node.value
                found = self._resolve(module, value, depth + 3) if last_name(value) != name else None
            if found:
                return found
        nested = (node for node in module.definitions if isinstance(node, ast.ClassDef) and node.name == name)
        return next((TestClass(module, node) for node in nested), None)

    def _resolve(self, module: PythonFile, node: ast.expr, depth: int = 0) -> TestClass | None:
        if isinstance(node, ast.Name):
            return self.lookup(module, node.id, depth)
        if not isinstance(node, ast.Attribute):
            return None
        prefix = ast.unparse(node.value)
        others = [self.imported(module, prefix)]
        for statement in statements(module.tree.body):
            if isinstance(statement, ast.Import | ast.ImportFrom):
                package, level = getattr(statement, "module", None) or "", getattr(statement, "level", 0)
                names = [alias.name for alias in statement.names if (alias.asname or alias.name) == prefix]
                others += [self.imported(module, f"{package}.{name}".lstrip("."), level) for name in names]
        if other := next(filter(None, others), None):
            return self.lookup(other, node.attr, depth)
        outer = self._resolve(module, node.value, depth + 3)
        inner = statements(outer.node.body) if outer else iter(())
        found = next((item for item in inner if isinstance(item, ast.ClassDef) and item.name == node.attr), None)
        return TestClass(outer.module, found) if outer and found else None

    def ancestry(self, cls: TestClass, depth: int = 0) -> list[TestClass]:
        """The class and its bases in the sources, in the order in which Python looks for a method."""
        if (cls, depth) not in self._ancestries:
            bases = (self._resolve(cls.module, base) for base in cls.node.bases if depth < _DEEPEST // 3)
            line = [cls, *(up for base in bases if base and base != cls for up in self.ancestry(base, depth + 1))]
            self._ancestries[cls, depth] = list(dict.fromkeys(reversed(line)))[::-1]
        return self._ancestries[cls, depth]

    def is_test_case(self, cls: TestClass) -> bool:
        """Whether it is unittest's. A base that is not in the sources is taken to be."""
        return any(
            last_name(base) not in ("object", "ABC", "") and self._resolve(up.module, base) in (None, up)
            for up in self.ancestry(cls)
            for base in up.node.bases
        )

    def is_inherited(self, cls: TestClass, method: str) -> bool:
        """Whether another class inherits the method from this one."""
        name = re.escape(cls.node.name.encode())
        pattern = re.compile(rb"class\s+\w+\s*\([^)]*\b%b\b|\b%b\s+as\s" % (name, name))
        for path in self.sources.containing(cls.node.name):
            for module in self.module(path) if pattern.search(self.sources.read(path)) else ():
                for node in module.definitions:
                    if isinstance(node, ast.ClassDef) and node is not cls.node:
                        line = self.ancestry(TestClass(module, node))
                        if cls in line and not any(method in methods(up.node) for up in line[: line.index(cls)]):
                            return True
        return False

    def _uses(self, cls: TestClass) -> Iterator[ast.AST]:
        """Each call or list that has the class as an item."""
        name = cls.node.name
        pattern = re.compile(rb"[(,\[=]\s*(?:\w+\.)*%b\s*[,)\]\r\n]" % re.escape(name.encode()))
        for path in self.sources.containing(name):
            text = _NO_USE.sub(b"", self.sources.searched(path))  # which saves parsing most files
            for module in self.module(path) if pattern.search(text) else ():
                for parent in ast.walk(module.tree):
                    values = getattr(parent, "elts", ()) or (parent.args if isinstance(parent, ast.Call) else ())
                    for node in values:
                        is_named = isinstance(node, ast.Name | ast.Attribute) and last_name(node) == name
                        if is_named and self._resolve(module, node) in (None, cls):
                            yield parent

    def _receivers(self, cls: TestClass) -> set[str]:
        """The functions that are handed the class. A list that holds it counts as one with no name."""
        if cls not in self._receivers_of:
            names = {last_name(parent) for parent in self._uses(cls)}
            self._receivers_of[cls] = {name for name in names if not _HARMLESS.fullmatch(name)}
        return self._receivers_of[cls]

    def is_passed_on(self, cls: TestClass) -> bool:
        """Whether code gets hold of the class, and so may add tests to it."""
        decorators = [name for name in map(last_name, cls.node.decorator_list) if not _HARMLESS.fullmatch(name)]
        return bool(self._receivers(cls) or cls.node.keywords or decorators)

    def may_be_copied(self, cls: TestClass) -> bool:
        """Whether another class may be made of its methods, as PyTorch does to run them compiled."""
        return bool(self._receivers(cls) - {"setattr"})

    def may_be_made_at_run_time(self, test: TestId) -> bool:
        """Whether the test could exist although no method gives rise to it."""
        return any(self.is_passed_on(cls) for cls, _ in self.classes(test)) if test.cls else False

    @property
    def has_unparsable_files(self) -> bool:
        """Whether a search so far has met a file that it could not read."""
        return bool(self._unparsable)

    def classes(self, test: TestId) -> list[tuple[TestClass, str]]:
        """The classes that the id's class is, or is made from, each with the device in its name."""
        names = [(test.cls, ""), *((test.cls[: -len(d)], d) for d in DEVICES if test.cls[1:].endswith(d.upper()))]
        hinted = [module for path in self.sources.ending_like(test.file) for module in self.module(path)]
        for modules in (hinted, None):
            found = [
                (cls, device)
                for name, device in names
                for module in (self.defining("class", name) if modules is None else modules)
                if (cls := self.lookup(module, name))
            ]
            if found:
                return list(dict.fromkeys(found))
        return []

    def _copied(self, cls: TestClass) -> Iterator[tuple[TestClass, str]]:
        """PyTorch's `copy_tests(Template, Class, "suffix")`."""
        for node in statements(cls.module.tree.body):
            call = node.value if isinstance(node, ast.Expr) else None
            if isinstance(call, ast.Call) and last_name(call) == "copy_tests" and len(call.args) > 2:
                template = self._resolve(cls.module, call.args[0]) if last_name(call.args[1]) == cls.node.name else None
                if template:
                    suffix = string_of(call.args[2])
                    suffix = re.escape(suffix) if suffix else f"(?:{'|'.join(DEVICES)})"
                    made_by_call = last_name(call.args[0]) != template.node.name
                    yield template, "(?:_dynamic_shapes)?" * made_by_call + f"_{suffix}"

    def _in_class(self, test: TestId, cls: TestClass, device: str) -> LocatedTest | None:
        test = test.in_file(cls.module.path)
        if not test.name:
            return LocatedTest(test, cls.module, None, cls, cls, device)
        found = []
        for owner, suffix in [*((up, "") for up in self.ancestry(cls)), *self._copied(cls)]:
            for name, function in methods(owner.node).items():
                if test.name.startswith(name) and (parts := _explain(test.name, function, device, suffix)):
                    found.append(LocatedTest(test, owner.module, function, cls, owner, device, *parts))
        return max(found, key=lambda hit: len(hit.template.name), default=None)

    def _rebuilt(self, test: TestId) -> Iterator[LocatedTest]:
        """A class that is copied with the same words added to its name and its tests': `FastTestA.test_b_fast`."""
        words = test.name.split("_")
        for count in range(1, min(len(words) - 1, 5)):
            added, name = "".join(words[-count:]), "_".join(words[:-count])
            if added and test.cls.lower().startswith(added):
                original = TestId.of(test.file, test.cls[len(added) :], name)
            elif added and test.cls.lower().endswith(added):
                original = TestId.of(test.file, test.cls[: -len(added)], name)
            else:
                continue
            for cls, device in self.classes(original) if original.cls else ():
                if found := self._in_class(original, cls, device):
                    yield found._replace(id=test.in_file(found.id.file))

    def _without_class(self, test: TestId) -> Iterator[LocatedTest]:
        name = test.name.partition("[")[0]
        hinted = [module for path in self.sources.ending_like(test.file) for module in self.module(path)]
        for module in hinted or self.defining("def", name):
            if function := methods(module.tree).get(name):
                yield LocatedTest(TestId.of(module.path, "", test.name), module, function)
                continue
            for node in module.definitions:
                if isinstance(node, ast.ClassDef) and name in methods(node):
                    cls = TestClass(module, node)
                    yield LocatedTest(
                        TestId.of(module.path, node.name, test.name), module, methods(node)[name], cls, cls
                    )

    def _not_found(self, test: TestId, classes: Sequence[TestClass]) -> NotFoundError:
        from rapidfuzz import fuzz, process

        if self._unparsable:
            error = next(iter(self._unparsable.values()))
            return NotFoundError(f"{test} is not in the files that can be read, and {error.message}", error.hint)
        if classes:
            cls = classes[0]
            lines = [*self.ancestry(cls), *(template for template, _ in self._copied(cls))]
            known = {name: f"{cls.node.name}.{name}" for up in lines for name in methods(up.node) if "test" in name}
            message, word = f"{cls.node.name} in {cls.module.path} has no test that makes {test.name}", test.name
        else:
            pattern = re.compile(rb"class +(\w+)" if test.cls else rb"def +(test\w*)")
            paths = [path for path in self.sources.python_files if "test" in path.lower()]
            hits = ((name.decode(), path) for path in paths for name in pattern.findall(self.sources.searched(path)))
            known, word = {name: f"{name} in {path}" for name, path in hits}, test.cls or test.name
            message = f"there is no {'class' if test.cls else 'test'} {word} in {self.sources.label}"
        close = [name for name in known if word.startswith(name + "_")][-1:]
        close += [hit[0] for hit in process.extract(word, list(known), scorer=fuzz.ratio, limit=3, score_cutoff=65)]
        names = [known[name] for name in close]
        if test.cls and test.name:  # a test may have moved to another class
            names[:0] = [
                f"{module.path}::{module.owner(node.lineno)}"
                for module, _ in zip(self.defining("def", test.name), range(2), strict=False)
                for node in module.definitions
                if node.name == test.name
            ][:2]
        return NotFoundError(
            message, f"close: {listed(names, 5)}" if names else "check the id and the sources' version"
        )


@lru_cache(64)
def methods(scope: ast.ClassDef | ast.Module) -> dict[str, Function]:
    """The functions of a class or module, by name. Of two with one name, the later counts."""
    return {node.name: node for node in statements(scope.body) if isinstance(node, Function)}


def _require_made(test: LocatedTest) -> None:
    """A generated name is compared only when the test runs, so a mistyped one would give a patch with no effect."""
    if not test.function or test.function.name == test.id.name or "[" in test.id.name:
        return
    for what, own, names in (
        ("dtype", test.dtypes, dtype_names(test.function, test.device) if test.device else None),
        ("parameters", test.parameters, parameter_names(test.function, pytest=False)),
    ):
        if names and own not in names:
            hint = f"its decorators give {listed(names, 8)}"
            said = f"with the {what} {own}" if own else f"without its {what}"
            message = f"there is no {test.id.short}: {test.template} makes no test {said}"
            raise NotFoundError(message, "; ".join(filter(None, (hint, did_you_mean(own, names)))))


def _explain(name: str, function: Function, device: str, suffix: str) -> tuple[str, str] | None:
    """The parameters and dtypes in a name that the function could give rise to.

    PyTorch's form is template, parameters, device, dtypes. A suffix needs a cause, or else a test that is gone would
    be taken for a variant of one with a shorter name.
    """
    rest, taken = name.removeprefix(function.name), parameters_of(function)
    if not rest and not suffix:
        return "", ""
    if re.fullmatch(r"\[.*\]", rest):
        return (rest, "") if len(taken) > 1 else None
    is_open = bool(function.args.kwarg or function.args.vararg)
    others = [item for item in taken if item not in (NOT_PARAMETERS if device else ("self",))]
    is_expanded = any(re.search("expand|ddt|data|parametrize", last_name(item)) for item in function.decorator_list)
    parameters = "(?:_(.+))?" if function.decorator_list and (others or is_open or is_expanded) else "()"
    has_dtypes = device and function.decorator_list and (is_open or {"dtype", "dtypes"} & {*taken})
    dtypes = rf"((?:_{DTYPE})*)" if has_dtypes else "()"
    found = re.fullmatch(parameters + f"_{device}" * bool(device) + dtypes + suffix, rest)
    return (found[1] or "", found[2].removeprefix("_")) if found else None
