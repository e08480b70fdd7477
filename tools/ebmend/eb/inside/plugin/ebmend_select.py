"""Make pytest or unittest run only some tests, and write down the result of each. It runs on the build's own Python.

For pytest it is a plugin: `-p ebmend_select`. For unittest it goes first: `python -m ebmend_select -m unittest ...`.
It is alone in its folder, since that folder goes on PYTHONPATH.

EBMEND_SELECTION names a JSON file. Results are appended to its `results` file, as JSON lines. It selects by either:
  files   the endings of the paths of the test files to run
  tests   [file, class, name] for each test. An empty part matches anything.
With `tests` go `done`, ids that are not to run again; `variants`, which adds the tests that are generated from each
name; and `nearby`, which runs that many of each test's twins and neighbours in its place.
"""

import json
import os
import runpy
import sys
import unittest
from typing import Any, Dict, Iterator, List, NamedTuple, Sequence, Tuple

# Taken out, so that a pytest which a test starts is left alone. xdist's workers are told in another way.
_FILE = os.environ.pop("EBMEND_SELECTION", None)
_selection: Dict[str, Any] = {}
_LONGEST_TEXT = 20000


class Candidate(NamedTuple):
    """A test that the runner has collected."""

    id: str
    file: str
    cls: str
    name: str


def _load(file: Any) -> None:
    if file:
        with open(file, encoding="utf-8") as stream:
            _selection.update(json.load(stream))


def _write(**fields: Any) -> None:
    with open(_selection["results"], "a", encoding="utf-8") as stream:
        stream.write(json.dumps(fields) + "\n")


def _is_in(path: str, ending: str) -> bool:
    return not ending or ("/" + path).endswith("/" + ending)


def _matches(test: Candidate, wanted: Sequence[str]) -> bool:
    file, cls, name = wanted
    if _selection.get("variants"):  # as TestOpsCPU.test_add_cpu_float32 comes from TestOps.test_add
        return _is_in(test.file, file) and test.cls.startswith(cls) and (not name or _is_variant(test.name, name))
    return _is_in(test.file, file) and cls in ("", test.cls) and name in ("", test.name, test.name.partition("[")[0])


def _is_variant(name: str, template: str) -> bool:
    return name == template or name.startswith((template + "_", template + "["))


def _nearby(tests: List[Candidate], target: Candidate, most: int) -> List[Candidate]:
    """The tests whose names are most like the target's, in any class, and those beside it in its own."""

    def shared(test: Candidate) -> int:
        return len(os.path.commonprefix([test.name, target.name]))  # noqa: RUF071 (these are no paths)

    def rank(test: Candidate) -> Tuple[bool, int]:
        return not _is_variant(target.name, test.name), -shared(test)

    twins = sorted((test for test in tests if shared(test) > len("test_")), key=rank)
    own = [test for test in tests if (test.file, test.cls) == (target.file, target.cls)]
    at = own.index(target) if target in own else 0
    return twins[: most + 1] + own[max(at - most // 2, 0) : at + most // 2 + 1]


def _choose(tests: List[Candidate]) -> List[str]:
    """The ids of the tests to run."""
    if "files" in _selection:
        chosen = [test for test in tests if any(_is_in(test.file, file) for file in _selection["files"])] or tests
        files = {test.file for test in tests} - {test.file for test in chosen}
        _write(left_out=sorted(files))
        return [test.id for test in chosen]
    matched = [(test, [n for n, wanted in enumerate(_selection["tests"]) if _matches(test, wanted)]) for test in tests]
    targets = [(test, numbers) for test, numbers in matched if numbers]
    if _selection.get("nearby"):
        # A test that is generated from one in another file has its twins here, and is not here itself.
        centres = [test for test, _ in targets] or [
            Candidate("", "", cls, name) for _, cls, name in _selection["tests"]
        ]
        near = {other for test in centres for other in _nearby(tests, test, _selection["nearby"])}
        targets = [(test, []) for test, numbers in matched if test in near and not numbers]
    targets = targets[: _selection.get("most")]
    _write(selected=[[*test, numbers] for test, numbers in targets])
    done = set(_selection.get("done", ()))
    return [test.id for test, _ in targets if test.id not in done]


# pytest


def pytest_configure(config: Any) -> None:
    """Load ebmend's selection of tests, and make pytest follow it."""
    worker = getattr(config, "workerinput", None)
    _load(worker.get("ebmend_selection") if worker else _FILE)
    if not _selection:
        return
    if "tests" in _selection:  # the recipe's own choice of tests does not count, and nothing stops or repeats them
        for name, value in (("keyword", ""), ("markexpr", ""), ("deselect", None), ("maxfail", 0), ("reruns", 0)):
            setattr(config.option, name, value)
        config.option.xmlpath, config.option.continue_on_collection_errors = None, True
    config.pluginmanager.register(_pytest_plugin(is_worker=bool(worker)))


def _pytest_plugin(is_worker: bool) -> Any:
    import pytest

    wanted = _selection.get("tests", [])
    files = [] if not all(test[0] for test in wanted) else [test[0] for test in wanted] + _selection.get("also", [])
    classes = [] if _selection.get("nearby") or not all(test[1] for test in wanted) else [test[1] for test in wanted]
    passed = set()

    class Selector:
        @pytest.hookimpl(optionalhook=True)
        def pytest_configure_node(self, node: Any) -> None:
            node.workerinput["ebmend_selection"] = _FILE

        @pytest.hookimpl(tryfirst=True)
        def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> Any:
            """A class of generated tests can take many seconds to collect."""
            is_other = (
                isinstance(obj, type) and issubclass(obj, unittest.TestCase) and not name.startswith(tuple(classes))
            )
            return [] if classes and is_other else None

        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(self, config: Any, items: List[Any]) -> None:
            tests = [
                Candidate(item.nodeid, _path_of(item), getattr(getattr(item, "cls", None), "__name__", ""), item.name)
                for item in items
            ]
            chosen = set(_choose(tests))
            config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in chosen])
            items[:] = [item for item in items if item.nodeid in chosen]

        def pytest_runtest_logstart(self, nodeid: str) -> None:
            if wanted and not is_worker:
                _write(id=nodeid, state="started")

        def pytest_runtest_logreport(self, report: Any) -> None:
            """A pass counts only after the teardown, which may yet end the process."""
            if not wanted or is_worker:
                return
            if not report.passed:
                passed.discard(report.nodeid)
                state = "expected-failure" if report.skipped and hasattr(report, "wasxfail") else report.outcome
                _write(id=report.nodeid, state=state, text=report.longreprtext[-_LONGEST_TEXT:])
            elif report.when == "call":
                passed.add(report.nodeid)
            elif report.when == "teardown" and report.nodeid in passed:
                _write(id=report.nodeid, state="passed")

        def pytest_sessionfinish(self) -> None:
            if wanted and not is_worker:
                _write(ended=True)

    def is_ignored(path: Any) -> Any:
        name = str(path)
        is_module = name.endswith(".py") and os.path.basename(name) != "__init__.py"
        return True if files and is_module and not any(_is_in(name, file) for file in files) else None

    # pytest 7 renamed the argument.
    if int(pytest.__version__.partition(".")[0]) >= 7:
        Selector.pytest_ignore_collect = lambda self, collection_path: is_ignored(collection_path)  # type: ignore[attr-defined]
    else:
        Selector.pytest_ignore_collect = lambda self, path: is_ignored(path)  # type: ignore[attr-defined]
    return Selector()


def _path_of(item: Any) -> str:
    return str(getattr(item, "path", None) or item.fspath)


# unittest


def _cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for inner in suite:
            yield from _cases(inner)
    else:
        yield suite


def _recording(base: Any) -> Any:
    """unittest's class of results, which now also writes them down."""

    def recorder(method: str, state: str) -> Any:
        def record(self: Any, test: Any, *details: Any) -> None:
            known = len(self.failures), len(self.errors)
            getattr(base, method)(self, test, *details)
            texts = [text for _, text in self.failures[known[0] :] + self.errors[known[1] :]]
            if texts or method != "addSubTest":
                _write(id=test.id(), state=state, text="\n".join(texts)[-_LONGEST_TEXT:])

        return record

    states = {"startTest": "started", "addSuccess": "passed", "addSkip": "skipped"}
    states["addExpectedFailure"] = "expected-failure"
    states.update(dict.fromkeys(("addFailure", "addError", "addSubTest", "addUnexpectedSuccess"), "failed"))
    return type("RecordingResult", (base,), {method: recorder(method, state) for method, state in states.items()})


def _select_in_unittest() -> None:
    original = unittest.TextTestRunner.run

    def run(self: Any, suite: Any) -> Any:
        unittest.TextTestRunner.run = original  # type: ignore[method-assign]
        cases = list(_cases(suite))
        tests = []
        for case in cases:
            file = getattr(sys.modules.get(type(case).__module__), "__file__", None) or ""
            tests.append(Candidate(case.id(), os.path.abspath(file), type(case).__name__, case.id().rpartition(".")[2]))
        # unittest stands a test of its own in for a file that it cannot import. That one must always run.
        chosen = set(_choose([test for test in tests if test.cls != "_FailedTest"]))
        if "tests" in _selection:
            self.resultclass, self.failfast = _recording(self.resultclass), False
        else:
            chosen.update(test.id for test in tests if test.cls == "_FailedTest")
        result = original(self, unittest.TestSuite(case for case in cases if case.id() in chosen))
        if "tests" in _selection:
            _write(ended=True)
        return result

    unittest.TextTestRunner.run = run  # type: ignore[method-assign,assignment]


def _main(arguments: List[str]) -> None:
    _load(_FILE)
    _select_in_unittest()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = arguments, os.path.dirname(os.path.abspath(arguments[0]))
        runpy.run_path(arguments[0], run_name="__main__")


if __name__ == "__main__":
    _main(sys.argv[1:])
