"""What `series` and `patch refresh` share: their flags, and how they tell what they did."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ebmend.cli import terminal
from ebmend.cli.next_command import suggest
from ebmend.cli.render import verdicts
from ebmend.cli.terminal import say
from ebmend.series.editing.export import PatchOutcome
from ebmend.series.editing.replay import ReplayResult
from ebmend.series.editing.repository import as_argument
from ebmend.wording import counted

folder = click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
in_place = click.option(
    "--in-place", is_flag=True, help="Change a shared patch for all its recipes, instead of giving it a new name."
)


def report_replay(folder: Path, result: ReplayResult, output_format: str, unresolved: Sequence[str] = ()) -> int:
    """Return the exit code. `unresolved` is what has kept a checkout from going on."""
    state = result.state
    stopped, pending = state.stopped, [record.name for record in state.records if record.status == "pending"]
    if output_format == "json":
        conflict = stopped and {"name": stopped.name, "files": state.conflicts, "rejects": state.rejects}
        series = [
            {
                "name": record.name,
                "status": record.status,
                "commit": record.commit if record.status == "applied" else None,
            }
            for record in state.records
        ]
        document = {"directory": str(folder), "recipe": state.recipe, "part": state.part, "base": state.base}
        patches = [patch.to_json() for patch in result.results]
        more = {"conflict": conflict, "unresolved": unresolved, "notes": result.notes}
        terminal.print_json({**document, "series": series, "patches": patches, **more})
        return 1 if stopped else 0

    done = sum(record.status == "applied" for record in state.records)
    say((str(folder), "bold"), f": {done} of {counted(len(state.records), 'patch', 'patches')} committed")
    verdicts.print_results(result.results, everything=False)
    for note in result.notes:
        say((f"note: {note}", "dim"))
    if not stopped:
        say(("edit the commits with git, and then write them back", "dim"))
        suggest("series", "export", folder)
        return 0
    say()
    say(("stopped", "bad"), f" at {stopped.name}", f", with {len(pending)} more to come" * bool(pending))
    for path in unresolved or [*state.conflicts, *filter(None, [state.rejects])]:
        what = "has the changes that found no place; make them, then delete it"
        say(f"  {path} {what if path == state.rejects else 'has conflict markers'}")
    say(f"To keep the patch, edit the files and run:  ebmend series continue {as_argument(folder)}")
    say(f"To drop it, run:                            ebmend series skip {as_argument(folder)}")
    return 1


def outcome_as_json(part: str | None, outcome: PatchOutcome) -> dict[str, Any]:
    """What became of a patch, as the JSON output has it."""
    return {**outcome._asdict(), "part": part}


def print_outcomes(outcomes: Sequence[PatchOutcome], *, error: bool) -> None:
    """Print a line for each patch that was changed or moved."""
    for outcome in outcomes:
        if outcome.action != "kept" or outcome.moved:
            action = "moved" if outcome.action == "kept" else outcome.action
            remarks = f" (was {outcome.previous})" * bool(outcome.previous) + " (moved)" * (
                outcome.moved and action != "moved"
            )
            say((f"{action:<10}", "bold"), outcome.name, (remarks, "dim"), error=error)
    kept = sum(outcome.action == "kept" for outcome in outcomes)
    say(f"{kept} of {counted(len(outcomes), 'patch', 'patches')} unchanged", error=error)
