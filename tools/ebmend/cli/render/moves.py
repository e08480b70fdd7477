"""The result of `port --toolchain`, as text."""

from collections.abc import Sequence

from ebmend.cli.terminal import say
from ebmend.upgrade.toolchain import MovedRecipe
from ebmend.wording import counted

_MOST_IN_FULL = 5
"""With more recipes, only the dependencies that offered a choice are listed."""


def print_moves(moves: Sequence[MovedRecipe], generation: str) -> None:
    """Each new recipe with its dependencies, and then the tree of what the generation lacks."""
    written = [moved for moved in moves if moved.is_written]
    for moved in written:
        _print_recipe(moved, in_full=len(written) <= _MOST_IN_FULL)
    tops = [moved for moved in moves if moved.is_named and (moved.needs or moved.gaps)]
    if tops:
        say()
        say((f"{generation} lacks what is indented here. The numbers give the order to build in:", "bold"))
        order = {moved: number for number, moved in enumerate((m for m in moves if not m.is_named), 1)}
        seen: set[MovedRecipe] = set()
        for moved in tops:
            say(moved.new.name)
            _print_tree(moved, order, seen, 1)
    lacking, gaps = len(moves) - len(written), len({gap for moved in moves for gap in moved.gaps})
    remarks = [
        f"{counted(lacking + gaps, 'dependency', 'dependencies')} missing" * bool(lacking + gaps),
        counted(conflicts, "conflict") if (conflicts := sum(len(moved.conflicts) for moved in written)) else "",
        f"{edits} to type" if (edits := sum(len(moved.by_hand) for moved in written)) else "",
        f"{doubts} to review" if (doubts := sum(len(moved.review) for moved in written)) else "",
    ]
    say()
    say(("; ".join([f"{counted(len(written), 'recipe')} for {generation}", *filter(None, remarks)]), "bold"))


def _print_recipe(moved: MovedRecipe, *, in_full: bool) -> None:
    changed = [move for move in moved.dependencies if move.reason or (in_full and move.new != move.old)]
    if not (in_full or changed or moved.conflicts or moved.by_hand or moved.review):
        return
    say((moved.new.name, "bold"), (f"  from {moved.old.name}", "dim"))
    width = max((len(move.old.name) for move in changed), default=0)
    for old, new, reason, *_ in changed:
        now = "removed" if new is None else f"{new.version}{new.suffix}" if new.name == old.name else str(new)
        say(f"  {old.name:<{width}}  {old.version}{old.suffix} -> {now}", (f"  {reason}" * bool(reason), "dim"))
    for label, style, texts in (
        ("conflict", "bad", moved.conflicts),
        ("to type", "bad", moved.by_hand),
        ("review", "warn", moved.review),
    ):
        for text in texts:
            say((f"  {label}: ", style), text)


def _print_tree(moved: MovedRecipe, order: dict[MovedRecipe, int], seen: set[MovedRecipe], depth: int) -> None:
    indent = "  " * depth
    for needed in sorted(moved.needs, key=order.__getitem__):
        remark = "see above" if needed in seen else f"from {needed.old.name}" + ", moved too" * needed.is_written
        say(f"{indent}{order[needed]}. {needed.new.name}", (f"  {remark}", "dim"))
        if needed not in seen:
            seen.add(needed)
            _print_tree(needed, order, seen, depth + 1)
    for gap in moved.gaps:
        say(indent, (gap, "bad"))
