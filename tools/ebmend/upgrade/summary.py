"""The summary of an upgrade, in Markdown for its pull request. Text from recipes and sources stays inside code."""

from collections.abc import Iterator

from ebmend.markdown import code, fenced, folded, table
from ebmend.port.model import tally
from ebmend.upgrade.model import SharedPatch, UpgradedRecipe, shared_patches

_MOST_CHARACTERS = 60_000  # GitHub takes 65,536 in a pull request's body
_MOST_LINES = 40


def render_summary(recipes: list[UpgradedRecipe]) -> str:
    """The evidence comes last, and as much of it as a pull request has room for."""
    patches = shared_patches(recipes)
    text = "\n\n".join(_blocks(recipes, patches)) + "\n"
    details = list(_details(patches))
    for number, block in enumerate(details):
        if len(text) + len(block) > _MOST_CHARACTERS:
            return f"{text}\nThe evidence for {len(details) - number} more is left out; `--format json` has it all.\n"
        text += "\n### Evidence\n" * (number == 0) + f"\n{block}\n"
    return text


def _blocks(recipes: list[UpgradedRecipe], patches: list[SharedPatch]) -> Iterator[str]:
    first = recipes[0]
    yield f"## Update {code(first.software)} from {code(first.old_version)} to {code(first.new_version)}"
    yield "\n".join(f"- {code(recipe.new.name)}, from {code(recipe.old.name)}" for recipe in recipes)
    counts = tally(shared.patch.ported for shared in patches)
    yield f"Patches: {counts}. Porting does not build the software or run its tests."
    if tasks := list(dict.fromkeys(_tasks(recipes, patches))):
        yield "### To do"
        yield "\n".join(f"- [ ] {task}" for task in tasks)
    if patches:
        yield "### Patches"
        head = ("Patch", "Verdict", "New name", "Only in")[: 3 + (len(recipes) > 1)]
        yield table(head, (_row(shared, len(recipes))[: len(head)] for shared in patches))
    if sources := dict.fromkeys(source for recipe in recipes for source in recipe.sources if source.sha256):
        yield "### Sources"
        yield "\n".join(f"- {code(name)}: {code(sha256)}, {origin}" for name, sha256, origin in sources)


def _tasks(recipes: list[UpgradedRecipe], patches: list[SharedPatch]) -> Iterator[str]:
    ported_patches = [shared.patch.ported for shared in patches]
    for ported in sorted(ported_patches, key=lambda ported: ported.verdict != "conflict"):
        reasons = "".join(f"\n  - {code(note)}" for note in ported.review)
        if ported.verdict == "conflict":
            yield f"Resolve the conflict in {code(ported.name)}{reasons}"
        elif reasons:
            yield f"Review {code(ported.name)} ({ported.verdict}){reasons}"
    for recipe in recipes:
        for source in recipe.sources:
            if not source.sha256:
                yield f"Add the checksum of {code(source.name)}: {code(source.origin)}"
        for finding in recipe.gone_tests:
            yield f"Update `excluded_tests`: {code(f'{finding.message}; {finding.hint}')}"
        yield from (f"Check: {code(note)}" for note in recipe.notes)


def _row(shared: SharedPatch, recipes: int) -> tuple[str, ...]:
    ported, _, output = shared.patch
    name = code(output.name) if output and output.name != ported.name else ""
    only = ", ".join(code(path.name) for path in shared.recipes) if len(shared.recipes) < recipes else ""
    is_doubtful = bool(ported.review) and ported.verdict != "conflict"
    return code(ported.name), ported.verdict + ", to review" * is_doubtful, name, only


def _details(patches: list[SharedPatch]) -> Iterator[str]:
    ported_patches = dict.fromkeys(shared.patch.ported for shared in patches)
    for ported in sorted(ported_patches, key=lambda ported: ported.verdict == "conflict"):
        lines = [f"{h.file}:{h.line}: {h.verdict}: {h.detail}" for h in ported.hunks if h.verdict != "kept"]
        lines += ported.conflict.splitlines()
        if lines and ported.verdict not in ("kept", "refreshed"):
            rest = [f"... and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES)
            body = fenced("\n".join([*(line[:200] for line in lines[:_MOST_LINES]), *rest]))
            yield f"{code(ported.name)}\n\n{folded(ported.verdict, body)}"
