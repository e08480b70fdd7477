"""Whether a recipe gives Cargo what it needs, as EasyBuild's Cargo easyblocks arrange it.

These set Cargo to work offline, unless `offline` is off, and give it only the recipe's `crates`. Under any other
easyblock Cargo downloads the crates itself, which works on some machines.
"""

import re
from collections.abc import Iterator, Sequence

from ebmend.collection.entry import IndexedRecipe
from ebmend.recipe.model import Part, Recipe
from ebmend.requirements.commands import BEFORE_INSTALL, GENERIC_EASYBLOCKS, easyblock_of
from ebmend.requirements.model import Need, UnmetNeed
from ebmend.wording import some_of

_ON_CARGO = re.compile(r"cargo|rust|maturin", re.I)
_SETS_HOME = re.compile(r"CARGO_HOME=\S*")


def uses_cargo(part: Part) -> bool:
    """Whether its easyblock is `Cargo`, or derives from that."""
    return "Cargo" in (part.easyblock.name, *part.easyblock.bases)


def unmet_rust(part: Part, need: Need, loaded: Sequence[IndexedRecipe]) -> UnmetNeed | None:
    """`loaded` are the recipe and those whose modules its build loads."""
    versions = [recipe.version for recipe in loaded if recipe.name == "Rust"]
    versions += [one.version for recipe in loaded for one in recipe.components if one.name == "Rust"]
    if not versions:
        return UnmetNeed(part, need, "missing")
    return None if any(map(need.allows, versions)) else UnmetNeed(part, need, "version", f"Rust {versions[0]}")


def unmet_crates(part: Part, need: Need, recipe: Recipe) -> UnmetNeed | None:
    """Its fault is `download` if Cargo may fetch the crates, and `found` names those that are lacking."""
    options, is_cargo = {**recipe.main.options, **part.options}, uses_cargo(recipe.main) or uses_cargo(part)
    listed = recipe.main.listed("crates") if is_cargo else ()  # any other easyblock ignores them
    has = {f"{item[0]}/{version}" for item in listed for version in _starts_of(item[1])}
    # One crate from git brings its whole workspace, and the recipe may give a short form of the commit.
    commits = tuple(str(item[3]) for item in listed if len(item) > 3)
    wanted = (word.partition("@") for word in need.crates.split())
    absent = (crate for crate, _, commit in wanted if crate not in has and not (commit and commit.startswith(commits)))
    lacking = [crate.replace("/", " ").strip(" .") for crate in absent]
    if not lacking or (is_cargo and not options.get("offline", True)):
        return None
    return UnmetNeed(part, need, "missing" if is_cargo else "download", some_of(lacking, 3))


def _starts_of(version: str) -> list[str]:
    """For `1.2.3`: itself, and ``, `1.`, `1.2.` and `1.2.3.`."""
    numbers = version.split(".")[:3]
    return [version, *("".join(f"{number}." for number in numbers[:length]) for length in range(4))]


def cargo_doubts(unmet: UnmetNeed, recipe: Recipe) -> Iterator[str]:
    """The reasons for which a build might pass without Rust or a crate."""
    part, main = unmet.part, recipe.main
    options = {**main.options, **part.options}
    for name in (*BEFORE_INSTALL, "buildcmd", "installopts", "osdependencies"):
        text = str(options.get(name) or "")
        if _ON_CARGO.search(_SETS_HOME.sub("", text) if unmet.need.kind == "rust" else text):
            yield f"`{name}` may see to that"
    if easyblock_of(part, recipe) not in GENERIC_EASYBLOCKS:
        yield "its easyblock may see to that"
    if unmet.need.kind == "crates" and part is not main and main.patches:
        yield "a patch may change what the crates need"
    if unmet.need.kind == "crates" and sum(not source.is_crate for source in part.sources) > 1:
        yield "another of its sources may have them"
