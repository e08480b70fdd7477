"""Find what a recipe's commands and build tools rest on in the old sources, and no longer in the new ones."""

import re
from collections.abc import Iterator

from ebmend.recipe.model import Part
from ebmend.requirements.commands import COMMAND_OPTIONS
from ebmend.requirements.model import PackageOutline
from ebmend.requirements.provided import ProvidedPackages
from ebmend.upgrade.updating import is_at_least

_TEST_OPTIONS = ("runtest", "pretestopts", "testopts")
_TOOLS = {"Cargo.toml": "Rust", "go.mod": "Go"}


def has_commands(part: Part) -> bool:
    """Whether it has shell commands of its own, such as `preinstallopts` or `runtest`."""
    return any(part.text(option) for option in (*COMMAND_OPTIONS, *_TEST_OPTIONS))


def lacking_tools(outline: PackageOutline, loaded: ProvidedPackages) -> dict[str, str]:
    """The compilers that the sources have project files for and the recipe does not load, each with such a file."""
    found = ((_TOOLS.get(path.rpartition("/")[2]), path) for path in sorted(outline.files, key=len, reverse=True))
    return {tool: path for tool, path in found if tool and not loaded.of(tool)}


def rust_notes(name: str, outline: PackageOutline, loaded: ProvidedPackages) -> Iterator[str]:
    """Cargo refuses sources that ask for a newer Rust."""
    for rust in loaded.of("Rust")[:1]:
        if outline.rust_version and not is_at_least(rust.version, outline.rust_version):
            yield f"{name} needs Rust {outline.rust_version} (Cargo.toml), and the recipe has {rust.version}"


def _code_named(word: str, outline: PackageOutline) -> set[str]:
    """The Python files of the folder, package or module that a word of a command may stand for."""
    stem = word.rstrip("/") if "/" in word else word.replace(".", "/")
    files = (path.removeprefix("src/") for path in outline.files if path.endswith(".py"))
    stem = stem.removeprefix("src/")
    return {path for path in files if path == f"{stem}.py" or path.startswith(f"{stem}/")}


def build_notes(
    name: str, part: Part, old: PackageOutline, new: PackageOutline, loaded: ProvidedPackages
) -> Iterator[str]:
    """For the package `name`, which `part` has in the release that `new` describes."""
    for option in (*COMMAND_OPTIONS, *_TEST_OPTIONS):
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", part.text(option))}
        for path in sorted(words & (old.files - new.files)):
            yield f"`{option}` of {name} names {path}, which the new sources no longer have"
        for word in sorted(words - old.files) if option in _TEST_OPTIONS else ():
            if (had := _code_named(word, old)) and 2 * len(gone := had - _code_named(word, new)) > len(had):
                lost = "it" if gone == had else f"{len(gone)} of its {len(had)} Python files"
                said = f"`{option}` of {name} names {word}, and the new sources no longer have {lost}"
                yield f"{said}; see that the tests still run"
    before = lacking_tools(old, loaded)
    for tool, path in lacking_tools(new, loaded).items():
        if tool not in before:
            yield f"the sources of {name} now have {path}; see whether the build needs {tool}, or take a wheel"
