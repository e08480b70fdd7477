"""A report as Markdown. Text from recipes and logs is always inside code, where it can be no markup or mention."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ebmend.builds.result import duration
from ebmend.report import words

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: object) -> str:
    flat = _CONTROL.sub("?", " ".join(str(text).split())) or " "
    ticks = _ticks(flat, 1)
    return f"{ticks} {flat} {ticks}" if len(ticks) > 1 else f"`{flat}`"


def fenced(text: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{_CONTROL.sub('?', text)}\n{ticks}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    # A bar ends a cell even inside code, and a backslash before it would undo its escape.
    cells = [[re.sub(r"\\*\|", r"\\|", cell) for cell in row] for row in (head, ["---"] * len(head), *rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def render_markdown(report: dict[str, Any]) -> str:
    return "\n\n".join(_blocks(report)) + "\n"


def _blocks(report: dict[str, Any]) -> Iterator[str]:
    yield f"# {words.STATUS[report['status']]}: {words.tally(report)}"
    rows = [(code(build["recipe"]), words.outcome(build), duration(build["seconds"])) for build in report["builds"]]
    yield table(("Recipe", "Result", "Time"), rows)
    for build in report["builds"]:
        if details := list(_build_blocks(build)):
            yield f"## {code(build['recipe'])}"
            yield from details
    yield "## Host"
    facts = words.host_rows(report["host"]) | {"Started": report["started"], "Command": report["command"]}
    yield table(("Fact", "Value"), [(name, code(value)) for name, value in facts.items()])
    environment = report["environment"]
    lines = [f"{name}={value}" for name, value in environment.items() if value is not None]
    lines += ["", "Also set, with values that are not shown:"]
    lines.append(" ".join(name for name, value in environment.items() if value is None))
    yield folded("Environment", fenced("\n".join(lines)))


def _build_blocks(build: dict[str, Any]) -> Iterator[str]:
    if build["error"]:
        yield "eb's error:"
        yield fenced(build["error"][:2000])
    if build["notes"]:
        yield "\n".join(f"- {code(note)}" for note in build["notes"])
    if build["excerpt"] and build["status"] != "nothing-built":
        yield "The end of its output:"
        yield fenced(build["excerpt"])
    if build["findings"]:
        yield "\n".join(
            f"- {finding['severity']}, line {finding['line']}: {code(finding['message'])}"
            for finding in build["findings"]
        )
    if patches := build["patches"]:
        rows = [
            (
                code(patch["name"]) + (f" ({code(patch['part'])})" if patch["part"] else ""),
                patch["verdict"],
                code(patch["sha256"] or "-"),
            )
            for patch in patches
        ]
        listing = table(("Patch", "Verdict", "SHA-256"), rows)
        yield folded(f"{len(patches)} patches", listing) if len(patches) > 10 else listing
    if slow := [step for step in build["steps"] if step["seconds"] >= 1]:
        yield "Time by step: " + ", ".join(f"{step['name']} {duration(step['seconds'])}" for step in slow) + "."
