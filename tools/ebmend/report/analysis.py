"""Add to a build's entry what triage finds in its saved files."""

from pathlib import Path
from typing import Any

from ebmend.masking import Masker
from ebmend.triage.model import Triage
from ebmend.triage.results import TestResults, Totals

Entry = dict[str, Any]
"""One of a report's `builds`."""


def untriaged() -> Entry:
    lists = ("causes", "failed_tests", "flaky_tests", "dead_suites", "warnings", "known_flaky")
    return {name: [] for name in lists} | {"totals": None, "comparison": None}


def was_attempted(entry: Entry) -> bool:
    """False also for the entry that stands in for a build that has not ended."""
    return entry["status"] not in ("skipped", "nothing-built") and (
        entry["status"] != "interrupted" or bool(entry["steps"] or entry["logs"])
    )


def add_triage(folder: Path, entry: Entry, masker: Masker) -> TestResults:
    from ebmend.triage.run import triage_build

    found = masked(triage_build(folder, entry), masker)
    entry.update(found.to_json())
    return found.results


def masked(found: Triage, masker: Masker) -> Triage:
    """Even a masked file can hide a secret behind colour codes or XML escapes, which triage takes away."""

    def clean(value: Any) -> Any:
        """A named tuple, with its texts masked."""
        return value and value._make(
            tuple(map(masker.text, item)) if isinstance(item, tuple) else masker.document(item) for item in value
        )

    old, new = found.results, TestResults()
    for prefix, suite in old.suites.items():
        target = new.suite(masker.text(prefix))
        for state in ("passed", "skipped"):
            if names := suite.names(state):
                target.add(state, masker.text("\n".join(names)).split("\n"))
        for name, trouble in suite.troubled.items():
            target.troubled[masker.text(name).replace("\n", " ")] = trouble._replace(evidence=clean(trouble.evidence))
    new.unnamed, new.dead = old.unnamed, dict.fromkeys(map(masker.text, old.dead))
    new.runs, new.files, new.seconds = old.runs, old.files, old.seconds
    causes, warnings = tuple(map(clean, found.causes)), tuple(map(masker.text, found.warnings))
    return found._replace(causes=causes, results=new, warnings=warnings)


def stated_results(entry: Entry) -> TestResults:
    """What an entry says of its tests, for when its files are gone. Passes and skips have no names."""
    results, totals = TestResults(), totals_of(entry)
    for state, tests in (("failed", entry["failed_tests"]), ("flaky", entry["flaky_tests"])):
        for test in tests:
            results.fail(*_parted(test.replace("\n", " ")), state)  # type: ignore[arg-type]
    results.unnamed.update({"passed": int(totals["passed"]), "skipped": int(totals["skipped"])})
    results.unnamed["failed"] = max(int(totals["failed"] + totals["errors"]) - len(entry["failed_tests"]), 0)
    results.dead = dict.fromkeys(entry["dead_suites"])
    return results


def _parted(test: str) -> tuple[str, str]:
    """An id as its suite and its name."""
    suite, colons, name = test.partition("::")
    if colons:
        return suite + colons, name
    *module, _, _ = ["", "", *test.rsplit(".", 2)]
    prefix = f"{module[-1]}." if module[-1] else ""
    return prefix, test.removeprefix(prefix)


def totals_of(entry: Entry) -> dict[str, float]:
    return dict.fromkeys(Totals._fields, 0) | (entry["totals"] or {})
