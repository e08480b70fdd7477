"""The verdicts on a pull request's patches, as a comment."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath

from ebmend.lint.check import Checked
from ebmend.pulls.fitting import clipped, fitting
from ebmend.report.markdown import code, folded, table
from ebmend.report.words import counted
from ebmend.series.result import PatchResult

_FINE = ("clean", "offset", "copied")
_OUTCOMES = {0: "all is in order", 1: "there are problems", 2: "not everything could be checked"}


def verdicts_comment(results: Sequence[Checked], tested: str, exit_code: int) -> str:
    """`tested` is Markdown that names the commits."""
    ordered = sorted(results, key=lambda c: all(p.verdict in _FINE for p in c.series.patches) and not c.findings)

    def render(most: int) -> str:
        blocks = [f"**Patch check**: {_OUTCOMES[exit_code] if results else 'no recipe is affected'}", tested]
        blocks += (block for checked in ordered[:most] for block in _blocks(checked, most))
        if len(ordered) > most:
            blocks.append(f"`ebmend check` lists {counted(len(ordered) - most, 'more recipe')}.")
        return "\n\n".join(blocks)

    longest = max((max(len(c.series.patches), len(c.findings)) for c in results), default=0)
    return fitting(render, max(len(results), longest))


def _blocks(checked: Checked, most: int) -> Iterator[str]:
    patches = checked.series.patches
    applied = f"{sum(patch.applied for patch in patches)} of {len(patches)} patches apply" if patches else "no patches"
    yield f"#### {code(checked.path.name)}: {applied if checked.readable else 'cannot be read'}"
    notable = [patch for patch in patches if patch.verdict not in _FINE or patch.warnings]
    if notable:
        yield _table(notable, most)
    if findings := checked.findings_beyond_verdicts:
        lines = [
            f"- {f.severity}, {code(f'{PurePath(f.path).name}:{f.line}')}: {code(clipped(f.message, 400))}"
            for f in sorted(findings, key=lambda finding: finding.severity)[:most]
        ]
        yield "\n".join(lines) + f"\n- and {len(findings) - most:,} more" * (len(findings) > most)
    if fine := [patch for patch in patches if patch not in notable]:
        yield folded(f"{len(fine):,} without remarks", _table(fine, most))


def _table(patches: Sequence[PatchResult], most: int) -> str:
    rows = [
        (code(clipped(p.name)) + (f" ({code(clipped(p.part))})" if p.part else ""), p.verdict, _why(p)) for p in patches
    ]
    rest = [(f"and {len(rows) - most:,} more", "", "")] * (len(rows) > most)
    return table(("Patch", "Verdict", "Why"), [*rows[:most], *rest])


def _why(patch: PatchResult) -> str:
    reasons = [notice.message for notice in (*patch.problems, *patch.warnings)]
    for hunk in () if patch.verdict == "already-applied" else patch.hunks:
        if patch.applied and hunk.fuzz:
            reasons.append(f"{hunk.file}: hunk {hunk.number} needs fuzz {hunk.fuzz}")
        elif hunk.status != "applied":
            what = "is already in" if hunk.status == "already-applied" else "does not fit"
            reasons.append(f"{hunk.file}: hunk {hunk.number} {what}")
    shown = [code(clipped(reason, 300)) for reason in reasons[:3]]
    return "<br>".join(shown + [f"and {len(reasons) - 3:,} more"] * (len(reasons) > 3))
