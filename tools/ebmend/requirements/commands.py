"""What a recipe's shell commands, such as a `sed` in `preinstallopts`, may do to what a package requires."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.model import Need
from ebmend.series.unpacked import extension_class

BEFORE_INSTALL = ("preconfigopts", "prebuildopts", "preinstallopts")
AFTER_INSTALL = "postinstallcmds"
COMMAND_OPTIONS = (*BEFORE_INSTALL, AFTER_INSTALL)
GENERIC_EASYBLOCKS = ("PythonPackage", "CargoPythonPackage", "RPackage")
MAKE_EASYBLOCKS = {
    **dict.fromkeys(("ConfigureMake", "CMakeMake", "CMakeNinja", "MesonNinja"), BEFORE_INSTALL),
    "CMakeMakeCp": ("preconfigopts", "prebuildopts"),
    "MakeCp": ("prebuildopts",),
}
"""The generic easyblocks that configure and compile, each with the options whose commands it always runs."""
_EDITS = re.compile(r"\b(sed|perl|awk|grep|echo|printf|cat|patch|cp|mv|rm|ln|python[\d.]*)\b|%\(python\)s")
_SETUP_FILES = re.compile(r"setup\.|pyproject|requir|depend|METADATA|PKG-INFO|DESCRIPTION|\*\.|\bfind\b", re.I)
_ANY_FILE = re.compile(r"\*|\bfind\b")
QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_COMMAND = rf"""((?:{QUOTED}|[^'"\\&;\n])*)(?:&&|;|\Z)\s*"""
LITERAL_WORDS = r"""(?:'[^']*'|"(?:[^"\\$`]|\\[^$`\n]|\$(?![\w{(\[@*#?!$-]))*"|\\.|[\w./,:=+%@^ -])*"""
_SETS_VARIABLES = r"""(?!.*(`|\$\(|[<>|]))((export|env) +)?(\w+=('[^']*'|"[^"]*"|[^\s'"])*( +|\Z))*|unset [\w ]+"""
_INNER_FILE = r"(?!.*\.\.)\w[\w./+-]*"
_LONGEST = 2000


class StepOptions(NamedTuple):
    """The step of eb whose shell line starts with an option such as `prebuildopts`, or is all in that option."""

    name: str
    command_options: tuple[str, ...]
    """Those that change eb's own command, which comes next on the line."""
    argument_options: tuple[str, ...]


STEP_OF_OPTION = {
    "preconfigopts": StepOptions(
        "configure", ("configure_cmd", "configure_cmd_prefix", "configure_without_installdir"), ("configopts",)
    ),
    "prebuildopts": StepOptions("build", ("buildcmd", "build_cmd"), ("build_cmd_targets", "buildopts")),
    "pretestopts": StepOptions("test", ("runtest", "test_cmd"), ("testopts",)),
    "preinstallopts": StepOptions("install", ("install_cmd",), ("installopts",)),
    AFTER_INSTALL: StepOptions("postproc", (), ()),
}


class ShellLine(NamedTuple):
    """The text of an option such as `prebuildopts`, or one item of it, with its templates resolved."""

    option: str
    text: str
    surely_runs: bool
    """False if the easyblock or `skipsteps` may change or leave out the line."""


class SedCommand(NamedTuple):
    """A `sed -i` on files of the sources, with nothing in it for the shell to expand."""

    option: str
    span: tuple[int, int]
    """Where it is in the option as that is written, with the `&&` after it."""
    text: str
    """With its templates resolved."""
    arguments: tuple[str, ...]
    """Its flags and scripts, without `-i`."""
    files: tuple[str, ...]
    is_fatal: bool = True
    """Whether eb stops if it fails, as it does if only `&&` joins the commands after it."""


class SedCall(NamedTuple):
    """The words of a `sed` command, sorted."""

    arguments: tuple[str, ...]
    """Its flags and scripts, without `-i`."""
    files: tuple[str, ...]
    is_in_place: bool


def commands_on_setup_files(options: Mapping[str, Any]) -> list[str]:
    """The options, such as `preinstallopts`, whose commands may edit what a package requires."""
    commands = ((name, str(options.get(name) or "")) for name in COMMAND_OPTIONS)
    return [name for name, command in commands if _EDITS.search(command) and _SETUP_FILES.search(command)]


def easyblock_of(part: Part, recipe: Recipe) -> str:
    """The name of the easyblock that installs a part. Empty if that is not known."""
    if part.kind != "extension":
        return part.easyblock.name
    default = {"EB_Python": "PythonPackage", "EB_R": "RPackage"}.get(recipe.main.easyblock.name, "")
    return extension_class(part, recipe.main) or default


def has_known_commands(part: Part, recipe: Recipe) -> bool:
    """Whether its easyblock is a generic one, of which it is known how it runs options such as `prebuildopts`."""
    return easyblock_of(part, recipe) in (*GENERIC_EASYBLOCKS, *MAKE_EASYBLOCKS)


def compiled_parts(recipe: Recipe) -> list[Part]:
    """The main software and the components, as far as an easyblock in `MAKE_EASYBLOCKS` builds them from sources."""
    parts = (part for part in recipe.parts if part.kind != "extension")
    return [part for part in parts if part.easyblock.name in MAKE_EASYBLOCKS and part.sources]


def options_that_run(part: Part, recipe: Recipe, names: Iterable[str]) -> list[str]:
    """Those of these options whose commands eb runs for a part. An easyblock of the software's own may run any."""
    options, easyblock = {**recipe.main.options, **part.options}, easyblock_of(part, recipe)
    ignored = set(BEFORE_INSTALL).difference(MAKE_EASYBLOCKS.get(easyblock, BEFORE_INSTALL))
    if easyblock in GENERIC_EASYBLOCKS:
        has_build_command = options.get("buildcmd") or not options.get("use_pip", True)
        ignored = {"preconfigopts"} if has_build_command else {"preconfigopts", "prebuildopts"}
    return [name for name in names if name not in ignored]


def lines_with_sed(part: Part, recipe: Recipe) -> Iterator[ShellLine]:
    """The shell lines that eb runs for a part and that may call `sed`.

    An easyblock of the software's own may fill in templates itself, so its lines count only if none is left.
    """
    for option, step in STEP_OF_OPTION.items():
        holder = part if option in part.options or option == AFTER_INSTALL else recipe.main
        if not (value := holder.options.get(option)):
            continue
        # eb builds the main software once for each item of a list.
        is_list = isinstance(value, list | tuple) and (option == AFTER_INSTALL or part.kind == "main")
        for written in value if is_list else [value]:
            if not (isinstance(written, str) and "sed " in written and _runs(option, part, recipe)):
                continue
            is_known = has_known_commands(part, recipe)
            if option == AFTER_INSTALL:
                is_known = not easyblock_of(part, recipe).startswith("EB_")
            text, skipped = part.templates.text(written), {**recipe.main.options, **part.options}.get("skipsteps")
            if len(text) <= _LONGEST and ("%(" not in text or is_known):
                yield ShellLine(option, text, is_known and step.name not in str(skipped))


def _runs(option: str, part: Part, recipe: Recipe) -> bool:
    if option == AFTER_INSTALL:
        return part.kind != "component"
    if option != "pretestopts":
        return bool(options_that_run(part, recipe, [option]))
    runtest, easyblock = part.options.get("runtest", recipe.main.options.get("runtest")), easyblock_of(part, recipe)
    return bool(runtest) and easyblock != "RPackage" and (isinstance(runtest, str) or easyblock in MAKE_EASYBLOCKS)


def setup_commands_that_run(part: Part, recipe: Recipe) -> list[str]:
    """Those of `commands_on_setup_files` that eb runs for a part."""
    return options_that_run(part, recipe, commands_on_setup_files({**recipe.main.options, **part.options}))


def may_remove(command: str, need: Need) -> bool:
    """Whether a command could take a need away. For a need of the build, it must name the file that states it."""
    return need.kind != "backend" or need.origin.rpartition(" ")[2] in command or bool(_ANY_FILE.search(command))


def plain_seds(part: Part, recipe: Recipe) -> dict[str, list[SedCommand]]:
    """The `sed -i` commands of each option in `BEFORE_INSTALL`.

    An option is left out if it does anything but run those and set variables.
    """
    options = {**recipe.main.options, **part.options}
    fill = part.templates.text
    found = ((name, leading_seds(name, options.get(name) or "", fill, _INNER_FILE)) for name in BEFORE_INSTALL)
    return {
        name: seds if not seds or ends_with_ebs_command(name, options) else _tolerated(seds)
        for name, (seds, is_all) in found
        if is_all
    }


def ends_with_ebs_command(option: str, options: Mapping[str, Any]) -> bool:
    """False if what follows an option on its shell line, such as `installopts`, may hide a failure before it."""
    step = STEP_OF_OPTION[option]
    values = (options.get(name) for name in (*step.command_options, *step.argument_options))
    texts = (str(item) for value in values for item in (value if isinstance(value, list | tuple) else [value]))
    return not any(re.search(r";|\|\||\n", re.sub(QUOTED, "", text)) for text in texts)


def _tolerated(seds: Iterable[SedCommand]) -> list[SedCommand]:
    return [sed._replace(is_fatal=False) for sed in seds]


def may_make_files(part: Part, recipe: Recipe) -> bool:
    """Whether the part's `sed` commands may meet files that its first source lacks."""
    own = [source for source in part.sources if not source.is_crate]
    has_other_commands = len(plain_seds(part, recipe)) < len(BEFORE_INSTALL) or part.text("buildcmd")
    is_unpacked = len(own) == 1 and not own[0].filename.endswith(".whl")
    return bool(has_other_commands) or not is_unpacked or part.easyblock.name.startswith("CMake")


def leading_seds(option: str, written: Any, fill: Callable[[str], str], paths: str) -> tuple[list[SedCommand], bool]:
    """The `sed -i` commands before any other command of an option, and whether it does no more than set variables.

    `fill` resolves templates, and `paths` is the pattern for the files of a `sed`.
    """
    if not isinstance(written, str) or len(written) > _LONGEST:
        return [], False
    seds, at = [], 0
    while at < len(written) and (command := re.compile(_COMMAND).match(written, at)):
        text = fill(command[1]).strip()
        if parsed := _sed_arguments(text, paths):
            # With no `&&` or `;`, sed takes eb's own command for arguments, and edits nothing.
            if command.end(1) < command.end():
                seds.append(SedCommand(option, command.span(), text, *parsed))
        elif not re.fullmatch(_SETS_VARIABLES, text):
            break
        if written.startswith(";", command.end(1)):
            seds = _tolerated(seds)
        at = command.end()
    goes_on = re.search(r"[;&\n]|\|\|", re.sub(rf"{QUOTED}|&&\s*", "", written[at:]))
    return _tolerated(seds) if goes_on else seds, at == len(written)


def _sed_arguments(command: str, paths: str) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The flags and scripts of a `sed -i`, and its files. None for any other command."""
    if not command.startswith("sed ") or not re.fullmatch(LITERAL_WORDS, command):
        return None
    import shlex

    call = sed_call(shlex.split(command)[1:])
    if not (call and call.is_in_place and call.files and all(re.fullmatch(paths, file) for file in call.files)):
        return None
    return call.arguments, call.files


def sed_call(after_sed: Sequence[str]) -> SedCall | None:
    """Sort the words after `sed`. None if there is no script among them, or a flag that is not understood."""
    words, arguments, files, is_in_place = iter(after_sed), list[str](), [], False
    for word in words:  # the order is kept, as `-E` has no effect on an `-e` before it
        if word == "-e" and (script := next(words, None)) is not None:
            arguments.append(f"--expression={script}")
        elif found := re.fullmatch(r"-([Ernz]*)(i[\w.]*)?", word):
            arguments += (f"-{flag}" for flag in found[1])
            is_in_place |= bool(found[2])
        elif word.startswith("-"):
            return None
        else:
            files.append(word)
    if "-e" not in after_sed:
        if not files:
            return None
        arguments.append(f"--expression={files.pop(0)}")
    return SedCall(tuple(arguments), tuple(file.removeprefix("./") for file in files), is_in_place)
