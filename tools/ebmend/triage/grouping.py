"""Evidence with one cause forms one group, whatever addresses, paths and numbers differ."""

import re
from collections import Counter
from collections.abc import Iterable

from ebmend.markdown import clipped
from ebmend.report.model import Cause
from ebmend.test_ids import TestId
from ebmend.triage.rerun import rerun_command, through_suite
from ebmend.triage.results import FAILING, Evidence, TestResults

_WIDEST = 300
_VARYING = re.compile(
    r"""(?:[A-Za-z]:)?(?:(?<![\w.~+@%-])[\w.~+@%-]++)?(?:[/\\][\w.~+@%=-]+)+|0x[0-9a-fA-F]+|\btmp\w{6,}|\b[0-9a-f-]{12,}\b"""
    r"|[-+]?\d+(?:\.\d+)*(?:e[-+]?\d+)?|\b(?:nan|inf)\b"
)
_LISTS = re.compile(r"#(?:, ?#)+,?")
# What stops many tests at a blow explains more than one test's own failure.
_SWEEPING = ("disk-full", "out-of-memory", "crash", "timeout", "import")


def shortened(text: str) -> str:
    """Make one line of the text, short enough for a headline."""
    return clipped(" ".join(text[: 4 * _WIDEST].split()), _WIDEST)


def group_of(headline: str) -> str:
    """Return the headline without its paths, addresses and numbers."""
    return _LISTS.sub("#", _VARYING.sub("#", headline))


def causes_of(
    leading: Iterable[Evidence], among_tests: Iterable[Evidence], results: TestResults, trailing: Iterable[Evidence]
) -> tuple[Cause, ...]:
    """The causes of failed tests go between those that explain the whole run and those that explain nothing."""
    first: dict[str, Evidence] = {}
    standing: dict[str, int] = {}
    count: Counter[str] = Counter()
    tests: dict[str, list[tuple[str, str]]] = {}

    def add(evidence: Evidence, rank: int) -> str:
        key = f"{evidence.kind} {evidence.group or group_of(evidence.headline)}"
        first.setdefault(key, evidence)
        standing[key] = min(standing.get(key, rank), rank)
        count[key] += 1
        return key

    for evidence in leading:
        add(evidence, 0)
    for evidence in among_tests:
        add(evidence, 1)
    for prefix, suite in results.suites.items():
        for name, trouble in suite.troubled.items():
            if trouble.state in FAILING:
                evidence = trouble.evidence or Evidence("test", "it failed, and nothing says why")
                tests.setdefault(add(evidence, 1), []).append((prefix, name))
    for evidence in trailing:
        add(evidence, 2)

    def cause(key: str) -> Cause:
        evidence, members = first[key], tests.get(key, [])
        rerun = (
            (through_suite(evidence.rerun, members[0][0]) or rerun_command(*members[0])) if members else evidence.rerun
        )
        ids = tuple(TestId(prefix + name) for prefix, name in members)
        return Cause(
            kind=evidence.kind,
            headline=evidence.headline,
            path=evidence.path,
            line=evidence.line,
            tests=ids,
            excerpt=evidence.excerpt,
            remedy=evidence.remedy,
            rerun=rerun,
            signature=evidence.signature,
            step=evidence.step,
            part=evidence.part,
            occurrences=max(len(ids), count[key] - len(ids)),
        )

    order = sorted(
        first, key=lambda key: (standing[key], -count[key], standing[key] == 1 and first[key].kind not in _SWEEPING)
    )
    return tuple(map(cause, order))
