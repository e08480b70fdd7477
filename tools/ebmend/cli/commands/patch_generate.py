"""`ebmend patch generate`"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from ebmend import fs
from ebmend.cli import options, terminal
from ebmend.cli.render import edits
from ebmend.config import Settings
from ebmend.errors import EbmendError
from ebmend.patchgen.engine import GeneratedPatch, again, generate, git_author
from ebmend.patchgen.header import PatchMetadata
from ebmend.patchgen.rule import NoMatchError, RuleOption
from ebmend.patchgen.rules import load_rule, rule_names
from ebmend.series.attempt import load_patch
from ebmend.series.source_tree import SourceTree
from ebmend.triage.streams import UnreadableError, decoded, read_chunks
from ebmend.workflows import generate as generate_workflow
from ebmend.workflows.generate import PatchMaker

_LARGEST_LOG = 256 * fs.MIB


class _Destination(NamedTuple):
    source: Path | None
    output: str | None
    recipes: Sequence[str]
    dry_run: bool
    settings: Settings
    output_format: str


_TARGET_OPTIONS = (
    click.option(
        "--recipe", "recipes", multiple=True, metavar="RECIPE", type=click.Path(),
        help="Make it on top of this recipe's patches, and add it. May be repeated.",
    ),
    click.option(
        "--source", type=click.Path(exists=True, path_type=Path), metavar="ARCHIVE|DIR",
        help="The sources. With --recipe, they stand in for its first source.",
    ),
    click.option(
        "-o", "--output", type=click.Path(), metavar="FILE|DIR",
        help="Write the patch here, and change no recipe.",
    ),
    options.dry_run,
    options.with_settings(),
    options.output_format(),
)  # fmt: skip
_METADATA = {
    "reason": ("TEXT", "Why the patch is needed."),
    "link": ("URL", "An upstream issue or pull request."),
    "author": ("NAME", "Who to name as the author. [from git]"),
    "description": ("TEXT", "The first line of the patch. [the rule's]"),
    "topic": ("WORDS", "The `what` in Name-version_what.patch. [the rule's]"),
}


def _command(name: str, text: str, own: Sequence[Any], maker: Callable[[dict[str, Any]], PatchMaker]) -> click.Command:
    def run(**values: Any) -> int:
        target = _Destination(*(values.pop(field) for field in _Destination._fields))
        if not target.recipes and not (target.source and (target.output or target.dry_run)):
            raise click.UsageError("give --recipe, or --source and --output")
        return _run(maker(values), target)

    function: Any = run
    for decorate in reversed([*own, *_TARGET_OPTIONS]):
        function = decorate(function)
    return click.command(name, help=text)(function)


def _flag(option: RuleOption) -> Any:
    details: dict[str, dict[str, Any]] = {
        "flag": {"is_flag": True},
        "number": {"type": float},
        "texts": {"multiple": True, "type": click.Choice(option.choices) if option.choices else str},
        "log": {"type": click.Path(path_type=Path, allow_dash=True)},
    }
    text = option.help + " May be repeated." * (option.kind == "texts")
    more = details.get(option.kind, {})
    return click.option(option.flag, option.name, metavar=option.metavar, required=option.required, help=text, **more)


def _read_log(path: Path) -> str:
    pieces, size = [], 0
    try:
        for piece in decoded(read_chunks(path)):
            pieces.append(piece)
            if (size := size + len(piece)) > _LARGEST_LOG:
                message = f"{path} is larger than {_LARGEST_LOG // fs.MIB} MiB, the limit for a rule's log"
                raise EbmendError(message, "give only the failed test's traceback, or use `ebmend mend`")
    except UnreadableError as error:
        raise EbmendError(f"cannot read {path}: {error.message}", "check its name, or get a whole copy") from error
    return "".join(pieces)


def _rule_command(name: str) -> click.Command:
    rule = load_rule(name)

    def maker(values: dict[str, Any]) -> PatchMaker:
        told = {field: values.pop(field) or "" for field in _METADATA}
        values |= {o.name: _read_log(values[o.name]) for o in rule.options if o.kind == "log" and values[o.name]}
        rule.complete(values)  # before an archive is read

        def make(sources: SourceTree, folder: Path) -> GeneratedPatch:
            return generate(
                name, values, sources, PatchMetadata(**told | {"author": told["author"] or git_author(folder)})
            )

        return make

    own = [_flag(option) for option in rule.options if option.kind != "records"]
    own += [
        click.option(f"--{field}", metavar=metavar, help=text, required=field == "reason" and rule.needs_reason)
        for field, (metavar, text) in _METADATA.items()
    ]
    return _command(name, f"{rule.summary}\n\n\b\nExample:\n  ebmend patch generate {name} {rule.example}", own, maker)


def _again_command() -> click.Command:
    def maker(values: dict[str, Any]) -> PatchMaker:
        data = load_patch(values["patch"]).patch.data
        return lambda sources, folder: again(data, sources, values["patch"].name)

    text = """Make a generated patch anew for other sources, from the rule and options in its header.

    \b
    Example:
      ebmend patch generate again PyTorch-2.6.0_skip-test_conv.patch --recipe PyTorch-2.7.0-foss-2024a.eb
    """
    return _command("again", text, [click.argument("patch", type=click.Path(path_type=Path))], maker)


def _run(make: PatchMaker, target: _Destination) -> int:
    request = generate_workflow.GenerateRequest(make, target.recipes, target.source, target.output, target.settings)
    try:
        with terminal.progress() as progress:
            made, changes, notes = generate_workflow.run(request, progress)
    except NoMatchError as error:
        if target.output_format != "json":
            raise
        problem = {"message": error.message, "hint": error.hint}
        terminal.print_json({"changed": [], "diff": "", "notes": [], "patches": [], "problem": problem})
        return error.exit_code
    if target.output_format == "text" and not target.dry_run:
        for patch in made:
            terminal.say((patch.description, "bold"))
        notes += [] if changes else [f"{target.output} is up to date"]
    elif target.output_format == "text" and not target.recipes and not target.output:
        terminal.print_diff(made[0].data.decode(errors="replace"))
    listed = [
        {name: getattr(patch, name) for name in ("name", "rule", "description", "tests", "files")} for patch in made
    ]
    if target.output_format == "json" and not target.recipes and not target.output:
        changes.write(Path(made[0].name), made[0].data)
    edits.finish(changes, notes, target.dry_run, target.output_format, patches=listed)
    return 0


class _Rules(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*rule_names(), "again"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _again_command() if cmd_name == "again" else _rule_command(cmd_name)


@click.group("generate", cls=_Rules, subcommand_metavar="RULE [OPTIONS]")
def command() -> None:
    """Write a test patch by rule.

    \b
    Examples:
      ebmend patch generate highlight-to-regex --source pytorch-v2.6.0.tar.gz --output highlight.patch
      ebmend patch generate skip-test --test TestNN.test_conv --reason 'Needs MKL' --recipe PyTorch-2.6.0-foss-2024a.eb
    """
