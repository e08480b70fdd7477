"""One set of results from a run's JUnit files and its logs, which tell of the same tests in different words."""

from collections import Counter
from collections.abc import Callable

from ebmend.triage.results import Suite, TestResults, suite_key


def _plain(name: str) -> str:
    return name.replace("::", ".")


def merged(xml: TestResults, logs: TestResults, collected: Counter[str]) -> tuple[TestResults, list[str]]:
    """JUnit files count where they cover a suite. The logs add other suites, and failures that left no XML."""
    if not xml.suites:
        logs.dead |= xml.dead
        logs.files += xml.files
        return logs, []
    by_file: dict[str, list[str]] = {}
    for prefix in xml.suites:
        by_file.setdefault(suite_key(prefix).rpartition("/")[2], []).append(prefix)
    # A script does not know its module's name, and CTest's names have none.
    known = {_plain(name) for suite in xml.suites.values() for name in suite.troubled}

    def counterparts(key: str) -> list[str]:
        alike = by_file.get(key.rpartition("/")[2], [])
        exact = [prefix for prefix in alike if suite_key(prefix) == key]
        return exact or [p for p in alike if suite_key(p).endswith("/" + key) or key.endswith("/" + suite_key(p))]

    covered = list(xml.suites)
    for prefix, suite in logs.suites.items():
        key = suite_key(prefix)
        others = counterparts(key)
        if not others and key in ("", "__main__"):
            names = {_plain(name) for name in suite.states()}
            others = [p for p in covered if not names.isdisjoint(map(_plain, xml.suites[p].states()))]
        if not others:
            xml.suites[prefix] = suite
            xml.runs += len(suite.states())
            continue
        if prefix.endswith("::") and others[0].endswith("::") and collected[key]:
            _add_lost_results(xml, others, suite, collected[key])
        for name, trouble in suite.troubled.items():
            if _plain(name) not in known:
                separator = "::" if others[0].endswith("::") else "."
                spelled = name.replace("::" if prefix.endswith("::") else ".", separator, 1)
                xml.fail(others[0], spelled, trouble.state, trouble.evidence)
    xml.dead |= logs.dead
    xml.files += logs.files
    return xml, _gaps(xml, collected, counterparts)


def _add_lost_results(xml: TestResults, prefixes: list[str], logged: Suite, collected: int) -> None:
    """A process that crashes writes no XML, so only the log has the tests that it ran before."""
    recorded = {name for prefix in prefixes for name in xml.suites[prefix].states()}
    if len(recorded) < collected:
        for state in ("passed", "skipped"):
            lost = logged.names(state) - recorded - logged.troubled.keys()
            xml.suites[prefixes[0]].add(state, sorted(lost))
            xml.runs += len(lost)


def _gaps(xml: TestResults, collected: Counter[str], counterparts: Callable[[str], list[str]]) -> list[str]:
    """A retry can overwrite the XML of the run before it, and a log may not name the tests that passed."""
    warnings = []
    for key, number in collected.items():
        prefixes = counterparts(key) if key else list(xml.suites)
        recorded = sum(len(xml.suites[prefix].states()) for prefix in prefixes)
        if recorded < number and not (key and key in xml.dead):  # of a dead suite, that is known
            where = f" in {key}" if key else ""
            warnings.append(f"the log collects {number:,} tests{where}, and the JUnit files have {recorded:,}")
    return warnings if len(warnings) <= 10 else [*warnings[:10], f"and so for {len(warnings) - 10} more test files"]
