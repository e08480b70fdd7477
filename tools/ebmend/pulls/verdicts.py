"""The verdicts on a pull request's patches, as a comment."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

from ebmend.collection.differences import RecipeComparison
from ebmend.lint.result import CheckResult
from ebmend.markdown import clipped, code, fitting, folded, table
from ebmend.patch.result import distinct_labels
from ebmend.publish.upload import masker_for
from ebmend.pulls.choosing import PullRequestFiles
from ebmend.series.result import PatchResult
from ebmend.views.words import pull_request
from ebmend.wording import counted

_FINE = ("clean", "offset", "copied")
_OUTCOMES = {0: "all is in order", 1: "there are problems", 2: "not everything could be checked"}

Quote = Callable[[str], str]


def comment_on(
    pulls: PullRequestFiles,
    results: Sequence[CheckResult],
    exit_code: int,
    source: Path | None,
    comparisons: Sequence[RecipeComparison] = (),
) -> str:
    """Write the comment of `check --comment`, with secrets and the cache and home folders masked."""
    masker, home = masker_for(pulls.github), os.path.expanduser("~").rstrip("/")

    def mask(text: str) -> str:
        for item in pulls.staged:
            text = text.replace(f"{item.folder}/", "")
        return masker.text(text.replace(f"{home}/", "~/") if home else text)

    about = [pull_request(item.record()) for item in pulls.staged]
    about += [f"{item.pull.ref}: {warning}" for item in pulls.staged for warning in item.warnings]
    about += [f"{source.absolute().name} stands in for the first source"] if source else []
    return verdicts_comment(results, exit_code, about, mask, comparisons)


def verdicts_comment(
    results: Sequence[CheckResult],
    exit_code: int,
    about: Sequence[str],
    mask: Quote,
    comparisons: Sequence[RecipeComparison] = (),
) -> str:
    """Write verdicts as a comment. `about` says what was checked. All text from outside goes through `mask`."""
    ordered = sorted(results, key=lambda c: (all(p.applied for p in c.series.patches), not c.findings))

    def quote(text: str) -> str:
        return code(clipped(mask(text), 400))

    def render(most: int) -> str:
        blocks = [f"**Patch check**: {_OUTCOMES[exit_code] if results else 'no recipe is affected'}"]
        blocks.append("\n".join(f"- {quote(line)}" for line in about[:20]))
        for checked in ordered[:most]:
            blocks += _blocks(checked, most, quote)
            blocks += (_differences(found, most, quote) for found in comparisons if found.recipe == checked.path)
        if len(ordered) > most:
            blocks.append(f"`ebmend check` lists {counted(len(ordered) - most, 'more recipe')}.")
        return "\n\n".join(blocks)

    longest = max((max(len(c.series.patches), len(c.findings)) for c in results), default=0)
    longest = max([longest, *(len(found.differences) for found in comparisons)])
    return fitting(render, min(1000, max(len(results), longest)))


def _blocks(checked: CheckResult, most: int, quote: Quote) -> Iterator[str]:
    patches = checked.series.patches
    applied = f"{sum(patch.applied for patch in patches)} of {len(patches)} patches apply" if patches else "no patches"
    yield f"#### {quote(checked.path.name)}: {applied if checked.readable else 'cannot be read'}"
    if notable := [patch for patch in patches if patch.verdict not in _FINE or patch.warnings]:
        yield _table(sorted(notable, key=lambda patch: patch.applied), most, quote)
    if findings := checked.findings_beyond_verdicts:
        lines = [
            f"- {f.severity}, {quote(f'{PurePath(f.path).name}:{f.line}')}: {quote(f.message)}"
            for f in sorted(findings, key=lambda finding: finding.severity)[:most]
        ]
        yield "\n".join(lines) + f"\n- and {len(findings) - most:,} more" * (len(findings) > most)
    if fine := [patch for patch in patches if patch.verdict in _FINE and not patch.warnings]:
        yield folded(f"{len(fine):,} without remarks", _table(fine, most, quote))


def _differences(compared: RecipeComparison, most: int, quote: Quote) -> str:
    rows: list[tuple[str, str]] = [
        (difference.kind, quote(str(difference))) for difference in compared.differences[:most]
    ]
    rows += [("", f"and {len(compared.differences) - most:,} more")] * (len(compared.differences) > most)
    other = "what it was" if compared.other == compared.recipe else quote(compared.other.name)
    body = f"Against {other}:\n\n{table(('What', 'Change'), rows)}"
    return folded(f"{counted(len(compared.differences), 'difference')} in meaning", body)


def _table(patches: Sequence[PatchResult], most: int, quote: Quote) -> str:
    rows = [
        (quote(p.name) + (f" ({quote(p.part)})" if p.part else ""), p.verdict, _why(p, quote)) for p in patches[:most]
    ]
    rest = [(f"and {len(patches) - most:,} more", "", "")] * (len(patches) > most)
    return table(("Patch", "Verdict", "Why"), [*rows, *rest])


def _why(patch: PatchResult, quote: Quote) -> str:
    reasons = [notice.message for notice in (*patch.problems, *patch.warnings)]
    labels = distinct_labels(patch.hunks)
    reasons += (hunk.remark_as(labels[hunk]) for hunk in patch.telling_hunks if patch.verdict != "already-applied")
    return "<br>".join([*map(quote, reasons[:3]), *[f"and {len(reasons) - 3:,} more"] * (len(reasons) > 3)])
