"""Skip a test by its id when it runs, wherever its code comes from.

The file that runs the test gets a few lines below its classes, which wrap `setUp` of the one class. unittest and pytest
both call that. Copies and subclasses of the class are other classes, so their tests still run.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from ebmend.patchgen.locate import TestLocator
from ebmend.patchgen.module import PythonFile, call_lines, last_name, literal
from ebmend.test_ids import TestId

HELPER = "_skip_by_id"
# Each patch brings its own copy, so that any of them can be dropped.
_DEFINITION = f'''\
def {HELPER}(class_name, test_name, reason):
\t"""Skip one test of one class, if this machine has it. Copies and subclasses still run it."""
\tfor name, cls in list(globals().items()):
\t\tif isinstance(cls, type) and class_name in (name, cls.__name__):
\t\t\tdef setUp(self, cls=cls, set_up=cls.setUp):
\t\t\t\tif type(self) is cls and self._testMethodName == test_name:
\t\t\t\t\tself.skipTest(reason)
\t\t\t\tset_up(self)
\t\t\tcls.setUp = setUp
'''


def suite_of(test: TestId, locator: TestLocator) -> PythonFile | None:
    """The file in which the test's class is a global name, if that can be told."""
    for paths in _candidates(test, locator):
        if paths:
            return next(locator.module(paths[0]), None) if len(paths) == 1 else None
    return None


def _candidates(test: TestId, locator: TestLocator) -> Iterator[list[str]]:
    """Lists of files, from the surest way to find them to the least sure."""
    sources, classes = locator.sources, locator.classes(test)
    named = sources.ending_like(test.file)
    if test.file:
        having = [path for path in named if any(cls.module.path == path for cls, _ in classes)]
        yield (having or named)[:1]
    yield list({cls.module.path for cls, device in classes if cls.node.name + device.upper() == test.cls})
    assigned = re.compile(rb"^\s*%b *=[^=]" % re.escape(test.cls.encode()), re.M)
    yield [path for path in sources.containing(test.cls) if assigned.search(sources.searched(path))]
    yield from _copying_files(test, locator)


def may_be_copy(test: TestId, locator: TestLocator) -> bool:
    """Whether the sources define no class of this name, but seem to make one from another."""
    return not locator.classes(test) and any(_copying_files(test, locator))


def _copying_files(test: TestId, locator: TestLocator) -> Iterator[list[str]]:
    """A copy is named after its original, with words that the file which makes it has as a string."""
    sources = locator.sources
    for cut in (found.start() for found in re.finditer(r"(?<=.)[A-Z]", test.cls[:200])):
        for words, original in ((test.cls[:cut], test.cls[cut:]), (test.cls[cut:], test.cls[:cut])):
            quoted = [*sources.containing(f'"{words}"'), *sources.containing(f"'{words}'")]
            use = re.compile(rb"\b%b\b" % re.escape(original.encode()))
            paths = [path for path in dict.fromkeys(quoted) if "test" in path and use.search(sources.searched(path))]
            yield paths if paths and any(locator.defining("class", original)) else []


def place_in(module: PythonFile) -> int:
    """The line before which all tests are made: that of `if __name__ == "__main__"`, or the one after the last."""
    body = module.tree.body
    mains = [node for node in body if isinstance(node, ast.If) and "__name__" in module.text(node.test)]
    if mains and not any(isinstance(node, ast.ClassDef) and node.lineno > mains[-1].lineno for node in body):
        return mains[-1].lineno
    return (body[-1].end_lineno or 0) + 1 if body else 1


def is_made_only_as_main(module: PythonFile) -> bool:
    """Whether the file makes classes below that place, where the skip cannot see them."""
    calls = (call for call in module.calls() if call.lineno >= place_in(module))
    return any(last_name(call) == "instantiate_device_type_tests" for call in calls)


def is_skipped(module: PythonFile, test: TestId, reason: str) -> bool:
    """Whether the file already skips this test by id, for this reason."""
    wanted = [test.cls, test.name, reason]
    calls = (call for call in module.calls() if last_name(call) == HELPER)
    return any([getattr(item, "value", None) for item in call.args] == wanted for call in calls)


def skipping_lines(module: PythonFile, tests: Sequence[TestId], reason: str, condition: str) -> list[str]:
    """The code to put at `place_in(module)`."""
    step = next((module.step(node) for node in module.definitions), "    ")
    calls = []
    for test in tests:
        calls += call_lines(HELPER, [literal(text) for text in (test.cls, test.name, reason)], step, step)
    if condition:
        calls = [f"if {condition}:", *(step + line for line in calls)]
    lines = [*_DEFINITION.replace("\t", step).split("\n"), "", *calls]
    return [*lines, "", ""] if module.line(place_in(module)).startswith("if ") else ["", "", *lines]
