"""How an easyblock, and the tests that it runs, change what a Python package needs."""

import re
from collections.abc import Iterator

from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import GENERIC_EASYBLOCKS, easyblock_of
from ebmend.requirements.model import Need

REPLACED_BY_EASYBLOCK = {"EB_scipy": ("meson-python",)}
"""The keys of the requirements whose work an easyblock does itself."""
_FOR_OWN_TESTS = {"EB_sympy": (">=1.13", ("pytest", "hypothesis"))}
"""The versions of the software whose tests an easyblock always runs with these packages."""
_STARTS_PYTEST = r"(?:\A|&&|;) *(?:\w+=\S* +)*(?:(?:python[\d.]*|%\(python\)s) +(?:-[A-Za-z] +)*-m +)?pytest(?!\S)"
_MAY_DO_WITHOUT = r"[|#\n]|\b(pip|uv|venv|virtualenv|conda|module|source|if)\b|(\A|[;&]) *\. |\bPATH="
"""The line may get pytest from elsewhere, not reach it, or go on after it has failed."""
_LONGEST = 5000


def needs_of_tests(part: Part, recipe: Recipe) -> Iterator[Need]:
    """What the part's test step cannot start without. This takes no look at the sources."""
    options, easyblock = {**recipe.main.options, **part.options}, easyblock_of(part, recipe)
    if "test" in str(options.get("skipsteps")) or options.get("dummy_package"):
        return
    before, command, after = (str(options.get(name) or "") for name in ("pretestopts", "runtest", "testopts"))
    line, needs = f"{before} {command} {after}", []
    if easyblock in _FOR_OWN_TESTS:
        versions, names = _FOR_OWN_TESTS[easyblock]
        if Need("", versions, "test", "").allows(part.version):
            needs = [Need(name, "", "test", f"the easyblock {easyblock}") for name in names]
    elif easyblock in GENERIC_EASYBLOCKS and "pytest" in command and len(line) <= _LONGEST:
        found = re.search(_STARTS_PYTEST, line)
        needs = [Need("pytest", "", "test", "`runtest`")] if found and ";" not in line[found.end() :] else []
    if needs and not re.search(_MAY_DO_WITHOUT, line):
        yield from needs
