"""What a generic easyblock such as ConfigureMake runs on a part's sources, and where, as far as the recipe tells."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import (
    BEFORE_INSTALL,
    MAKE_EASYBLOCKS,
    QUOTED,
    STEP_OF_OPTION,
    SedCommand,
    ends_with_ebs_command,
    leading_seds,
)

START_DIR, BUILD_DIR = "/@start_dir/", "/@builddir/"
"""A path of a plan starts with one of these, unless it leads out of the build's folder."""
MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
_ITERATED = (*BEFORE_INSTALL, "configopts", "buildopts", "installopts")
_MOST_ITERATIONS = 20
_MOST_PARTS = 300
_LONGEST = 10_000
_PATH = r"[\w./@+-]+"
_FEATURE = re.compile(r"--?(?:with|without|enable|disable)-[\w.+-]+", re.ASCII)


class EntryPoint(NamedTuple):
    """The file without which the build's first command fails."""

    tool: Literal["configure", "cmake", "meson", "make"]
    folder: str
    names: tuple[str, ...]
    """Any of them will do."""


class BuildPlan(NamedTuple):
    """One iteration of a build, without all that an unknown command may change."""

    folder: str
    """Where the commands run."""
    seds: tuple[SedCommand, ...]
    """Those that start a step's shell line. Only one of the first step is fatal, as a step may make files."""
    entry: EntryPoint | None
    features: tuple[str, ...]
    """The options such as `--with-zlib` that the entry point must know."""


def build_plans(part: Part, recipe: Recipe) -> Iterator[BuildPlan]:
    """A plan for each iteration that starts from fresh sources. The part's easyblock is in `MAKE_EASYBLOCKS`."""
    options = {**recipe.main.options, **part.options}
    if options.get("module_only") or re.search("source|extract|patch|prepare", str(options.get("skipsteps"))):
        return
    if part.kind == "component" and (len(recipe.parts) > _MOST_PARTS or not _has_own_folder(part, recipe)):
        return
    lists = {name: options[name] for name in _ITERATED if isinstance(options.get(name), list | tuple)}
    keeps_folder = options.get("buildininstalldir") or not options.get("cleanupoldbuild", True)
    count = 1 if keeps_folder or part.kind != "main" else max([1, *map(len, lists.values())])
    for number in range(min(count, _MOST_ITERATIONS)):
        items = {name: values[number] if number < len(values) else "" for name, values in lists.items()}
        yield _plan(part._replace(options=options | items))


def _has_own_folder(part: Part, recipe: Recipe) -> bool:
    """eb unpacks all components side by side, so another one may add to this one's folder, or build in it first."""
    others = [other for other in recipe.parts if other.kind == "component" and other is not part]
    tops = {other.text("start_dir").removeprefix("%(builddir)s/").partition("/")[0] for other in others}
    top = part.text("start_dir").removeprefix("%(builddir)s/").partition("/")[0]
    is_plain = not any(source.extract_cmd for other in others for source in other.sources)
    is_bundle = not recipe.main.sources and not recipe.main.easyblock.name.startswith("EB_")
    return is_bundle and is_plain and top not in {"", ".", *tops}


def _plan(part: Part) -> BuildPlan:
    options, easyblock = part.options, part.easyblock.name
    steps = ("preconfigopts", "prebuildopts") if easyblock == "MakeCp" and options.get("with_configure") else ()
    skipped = str(options.get("skipsteps"))
    running = [name for name in steps or MAKE_EASYBLOCKS[easyblock] if STEP_OF_OPTION[name].name not in skipped]
    folder = _working_folder(easyblock, options) if "preconfigopts" in running else START_DIR
    seds, entry, features = list[SedCommand](), None, tuple[str, ...]()
    for option in running:
        leading, is_all = leading_seds(option, options.get(option) or "", lambda text: _filled(part, text), _PATH)
        is_first = option == running[0] and option != "preinstallopts" and ends_with_ebs_command(option, options)
        seds += (sed._replace(is_fatal=sed.is_fatal and is_first) for sed in leading)
        if is_first and is_all and option == "prebuildopts":
            entry = _makefile(part)
        elif is_first and is_all and (words := _words(part, "configopts")) is not None:
            entry = _configure_file(part, words)
            is_edited = any(file.endswith("configure") for sed in leading for file in sed.files)
            if entry and entry.names == ("configure",) and not is_edited and _checks_features(part):
                features = tuple(filter(_FEATURE.fullmatch, (word.partition("=")[0] for word in words)))
    return BuildPlan(folder, tuple(seds), entry, features)


def _filled(part: Part, text: str) -> str:
    return part.templates.text(text).replace("%(start_dir)s/", START_DIR).replace("%(builddir)s/", BUILD_DIR)


def as_written(text: str) -> str:
    """A path or a command of a plan, with the templates that the recipe has for its folders."""
    return text.replace(START_DIR, "%(start_dir)s/").replace(BUILD_DIR, "%(builddir)s/")


def _working_folder(easyblock: str, options: Mapping[str, Any]) -> str:
    """CMake and Meson are started in a new folder, and the later steps stay there."""
    separate = easyblock.startswith(("CMake", "Meson")) and options.get("separate_build_dir", True)
    if isinstance(separate, str) and easyblock != "MesonNinja":
        return posixpath.join(BUILD_DIR, separate) if re.fullmatch(_PATH, separate) else "/"
    return f"{BUILD_DIR}easybuild_obj" if separate else START_DIR


def _words(part: Part, option: str) -> list[str] | None:
    """The arguments in an option such as `configopts`. None if it may hold more than arguments."""
    if not isinstance(part.options.get(option) or "", str) or len(text := part.text(option)) > _LONGEST:
        return None
    text = re.sub(r"%\(\w+\)s", "$_", text)
    try:
        words = shlex.split(text)
    except ValueError:
        return None
    return None if re.search(r"[;|&<>()`#\n]", re.sub(QUOTED, "", text)) else words


def _checks_features(part: Part) -> bool:
    is_fatal = part.options.get("unrecognized_configure_options", "error") == "error"
    return is_fatal and not re.search("option.checking", part.text("preconfigopts") + part.text("configopts"))


def _configure_file(part: Part, arguments: list[str]) -> EntryPoint | None:
    easyblock, command = part.easyblock.name, part.text("configure_cmd")
    if easyblock in ("ConfigureMake", "MakeCp"):
        script = _filled(part, part.text("configure_cmd_prefix") + (command or "./configure")).strip()
        if "/" not in script or not re.fullmatch(_PATH, script):
            return None
        folder, name = posixpath.split(posixpath.join(START_DIR, script))
        return EntryPoint("configure", folder, (name,))
    # Any other argument may name another folder of sources.
    if not all(re.match(r"-[DGW]|--(?!preset)", word) for word in arguments):
        return None
    if easyblock == "MesonNinja":
        is_usual = command in ("", "meson") and not part.options.get("build_dir")
        return EntryPoint("meson", START_DIR, ("meson.build",)) if is_usual else None
    folder = posixpath.join(START_DIR, _filled(part, part.text("srcdir") + "/") if part.text("srcdir") else "")
    is_usual = command in ("", "cmake") and bool(re.fullmatch(_PATH, folder))
    return EntryPoint("cmake", folder, ("CMakeLists.txt", "CMakeCache.txt")) if is_usual else None


def _makefile(part: Part) -> EntryPoint | None:
    """By its built-in rules, make may build a given target with no makefile, or make one from a script."""
    words = [_words(part, option) for option in ("build_cmd_targets", "buildopts")]
    is_plain = all(found is not None and all(re.match(r"\w+\+?=|all\Z", word) for word in found) for found in words)
    is_make = "Ninja" not in part.easyblock.name and part.text("build_cmd").strip() in ("", "make")
    has_settings = re.search("MAKE(FLAGS|FILES)", part.text("prebuildopts"))
    entry = EntryPoint("make", START_DIR, (*MAKEFILES, "Makefile.sh"))
    return entry if is_plain and is_make and not has_settings else None
