"""Which test files a resumed build must run again, for the files that its patches have changed."""

import os
import re
from typing import Dict, Iterable, List, Optional, Set

_TEST_FILE = re.compile(r"(^|/)(test_?[^/]*|[^/]*_tests?)\.py$")
_FOR_ALL_TESTS = ("conftest", "__init__")
_NO_TESTS = ("testing.py", "run_test.py", "run_tests.py")


def is_test_file(path: str) -> bool:
    """Whether a file's name says that it holds Python tests."""
    return bool(_TEST_FILE.search(path)) and os.path.basename(path) not in _NO_TESTS


def affected_files(root: str, files: Iterable[str], changed: Iterable[str]) -> Optional[List[str]]:
    """The changed test files, and all files that import one of them. None if every test may be affected."""
    found = set(changed)
    if not all(map(is_test_file, found)):
        return None
    texts: Dict[str, bytes] = {}
    for path in files if found else ():
        if path.endswith(".py") and os.path.isfile(os.path.join(root, path)):
            with open(os.path.join(root, path), "rb") as file:
                texts[path] = file.read()
    seen: Set[str] = set()
    pending = {_module(path) for path in found}
    while pending:
        if pending.intersection(_FOR_ALL_TESTS):
            return None
        seen |= pending
        users = {path for module in pending for path in importers(module + ".py", texts)}
        found |= users
        pending = {_module(path) for path in users} - seen
    # A test file that the software itself imports is a part of the software.
    return sorted(found) if all("test" in path.lower() for path in _below_top(found)) else None


def _module(path: str) -> str:
    return os.path.basename(path)[:-3]


def _below_top(paths: Iterable[str]) -> List[str]:
    return [path.partition("/")[2] or path for path in paths]


def importers(file: str, texts: Dict[str, bytes]) -> List[str]:
    """Those of the files, given with their texts, that seem to import this one."""
    module = _module(file)
    name = re.escape(os.fsencode(module))
    imported = rb"^[ \t]*(?:from|import)[ \t][^#\n]*\b%s\b|^[ \t]+%s(?: as \w+)?,[ \t]*$" % (name, name)
    loaded = rb"(?:import_|load_)\w*\(\s*[\"'][\w./]*\b%s[\"']" % name
    pattern = re.compile(imported + b"|" + loaded, re.M)
    return [path for path, text in texts.items() if os.fsencode(module) in text and pattern.search(text)]
