"""The summary of an upgrade, in Markdown for its pull request. Text from recipes and sources stays inside code."""

from collections.abc import Iterator, Sequence

from ebmend.markdown import code, fenced, folded, table
from ebmend.port.model import tally
from ebmend.upgrade.follow_up import FollowUp
from ebmend.upgrade.model import PackageChange, SharedPatch, UpgradedRecipe, shared_patches
from ebmend.upgrade.toolchain import MovedRecipe
from ebmend.wording import counted

_MOST_CHARACTERS = 60_000  # GitHub takes 65,536 in a pull request's body
_MOST_LINES = 40


def render_summary(
    recipes: list[UpgradedRecipe],
    moves: Sequence[MovedRecipe] = (),
    generation: str = "",
    follow_up: FollowUp | None = None,
    packages: Sequence[PackageChange] = (),
) -> str:
    """The evidence comes last, and as much of it as a pull request has room for."""
    patches = shared_patches(recipes)
    blocks = [*_blocks(recipes, patches, moves, generation, follow_up or FollowUp()), *_package_blocks(packages)]
    text = "\n\n".join(blocks) + "\n"
    details = [*_dependency_tables(moves), *_details(patches)]
    for number, block in enumerate(details):
        if len(text) + len(block) > _MOST_CHARACTERS:
            return f"{text}\nThe evidence for {len(details) - number} more is left out; `--format json` has it all.\n"
        text += "\n### Evidence\n" * (number == 0) + f"\n{block}\n"
    return text


def _blocks(
    recipes: list[UpgradedRecipe],
    patches: list[SharedPatch],
    moves: Sequence[MovedRecipe],
    generation: str,
    follow_up: FollowUp,
) -> Iterator[str]:
    pairs = [(moved.new, moved.old) for moved in moves if moved.is_written] or [(r.new, r.old) for r in recipes]
    if recipes:
        first, also = recipes[0], f", for {code(generation)}" if moves else ""
        yield f"## Update {code(first.software)} from {code(first.old_version)} to {code(first.new_version)}{also}"
    else:
        yield f"## Move {counted(len(pairs), 'recipe')} to {code(generation)}"
    yield "\n".join(f"- {code(new.name)}, from {code(old.name)}" for new, old in pairs)
    counts = f"Patches: {tally(shared.patch.ported for shared in patches)}. " if recipes else ""
    yield f"{counts}Porting does not build the software or run its tests."
    if tasks := list(dict.fromkeys([*_move_tasks(moves), *_tasks(recipes, patches), *_follow_up_tasks(follow_up)])):
        yield "### To do"
        yield "\n".join(f"- [ ] {task}" for task in tasks)
    if patches:
        yield "### Patches"
        head = ("Patch", "Verdict", "New name", "Only in")[: 3 + (len(recipes) > 1)]
        yield table(head, (_row(shared, len(recipes))[: len(head)] for shared in patches))
    if sources := dict.fromkeys(source for recipe in recipes for source in recipe.sources if source.sha256):
        yield "### Sources"
        yield "\n".join(f"- {code(name)}: {code(sha256)}, {origin}" for name, sha256, origin in sources)


def _package_blocks(packages: Sequence[PackageChange]) -> Iterator[str]:
    if packages:
        yield "### Python packages"
        rows = (
            (code(name), code(old), code(new) if new else f"dropped: {code(reason)}", code(recipe.name))
            for recipe, name, old, new, reason in packages
        )
        yield table(("Package", "Was", "Becomes", "In"), rows)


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


def _follow_up_tasks(found: FollowUp) -> Iterator[str]:
    yield from (f"The build would fail: {code(finding.message)}" for finding in found.findings)
    yield from (f"Consider {code(patch.entry.name)}, which {code(patch.sibling)} has" for patch in found.offered)
    yield from (f"Check: {code(note)}" for note in found.notes)


def _move_tasks(moves: Sequence[MovedRecipe]) -> Iterator[str]:
    for moved in moves:
        name = code(moved.new.name)
        if not moved.is_written:
            yield f"Add {name}, which could come from {code(moved.old.name)}"
        yield from (f"Provide a dependency of {name}: {code(gap)}" for gap in moved.gaps)
        for verb, texts in (("Resolve in", moved.conflicts), ("Edit", moved.by_hand), ("Review", moved.review)):
            yield from (f"{verb} {name}: {code(text)}" for text in texts if moved.is_written)


def _dependency_tables(moves: Sequence[MovedRecipe]) -> Iterator[str]:
    for moved in moves:
        rows = [
            (code(move.old), code(move.new) if move.new else "removed", code(move.reason) if move.reason else "")
            for move in moved.dependencies
            if move.new != move.old
        ]
        if rows and moved.is_written:
            yield f"{code(moved.new.name)}\n\n{table(('Dependency', 'Becomes', 'Why'), rows)}"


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
