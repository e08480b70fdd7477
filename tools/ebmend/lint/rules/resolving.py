"""Rules about what a recipe's dependencies resolve to on the robot path."""

from collections.abc import Iterator

from ebmend.collection.entry import IndexedRecipe
from ebmend.collection.graph import spelled
from ebmend.collection.robot import Collection
from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import rule
from ebmend.lint.scopes import COLLECTION, RecipeInCollection
from ebmend.recipe.model import Dependency, Toolchain, full_version
from ebmend.wording import did_you_mean


@rule(
    "missing-dependency",
    scope=COLLECTION,
    error="No recipe on the robot path provides a dependency.",
    fixes=True,
    on_by_default=False,
    upstream=True,
)
def missing_dependencies(linted: RecipeInCollection) -> Iterator[Problem]:
    """Without the toolchain's recipe its hierarchy is not known, so nothing is said of the dependencies then."""
    recipe, collection = linted.recipe, linted.collection
    for dependency, provider in collection.requirements(recipe):
        if provider or not dependency.is_resolved:
            continue
        if dependency.parameter == "toolchain":
            message = f"no recipe provides the toolchain {recipe.toolchain}"
            hint: str | None = "add its repository with --robot-paths"
            subject = Subject("toolchain", recipe.toolchain.name)
            yield Problem("missing-dependency", dependency.line, message, hint, subject=subject)
            return
        toolchain = dependency.toolchain or recipe.toolchain
        message = f"no recipe provides {dependency} for {toolchain}"
        version = None if dependency.follows_version else _only_version(linted, dependency, toolchain)
        hint, fix = (
            _nearest(dependency, toolchain, collection),
            linted.version_fix(dependency, version) if version else None,
        )
        yield Problem(
            "missing-dependency", dependency.line, message, hint, fix, subject=Subject("dependency", dependency.name)
        )


def _nearest(dependency: Dependency, toolchain: Toolchain, collection: Collection) -> str | None:
    alike = collection.of_software(dependency.name)
    names = [found.file_name for found in alike if found.toolchain in collection.hierarchy(toolchain)]
    names = names or [found.file_name for found in alike]
    names = names or [name for name in collection.paths() if name.lower().startswith(dependency.name.lower() + "-")]
    return did_you_mean(f"{dependency.name}-{full_version(dependency.version, toolchain, dependency.suffix)}.eb", names)


def _only_version(linted: RecipeInCollection, dependency: Dependency, toolchain: Toolchain) -> str | None:
    levels = (dependency.toolchain,) if dependency.toolchain else linted.collection.hierarchy(toolchain)
    recipes = linted.collection.of_software(dependency.name)
    versions = {found.version for found in recipes if found.toolchain in levels and found.suffix == dependency.suffix}
    return versions.pop() if len(versions) == 1 and toolchain.name != "system" else None


@rule("dependency-conflict", scope=COLLECTION, error="Two versions of one software would be loaded together.")
def conflicts(linted: RecipeInCollection) -> Iterator[Problem]:
    """Without the toolchain's recipe, it is not known what the dependencies resolve to."""
    if linted.collection.has_toolchain(linted.recipe.toolchain):
        for conflict in linted.graph.conflicts(linted.recipe):
            chain = conflict.first if len(conflict.first) > 1 else conflict.second
            line, hint = _line_of(linted, chain[1]), f"choose dependencies that agree on {conflict.software}"
            yield Problem(
                "dependency-conflict", line, str(conflict), hint, subject=Subject("dependency", conflict.software)
            )


@rule("dependency-cycle", scope=COLLECTION, error="A recipe needs itself, or needs one that does.")
def cycles(linted: RecipeInCollection) -> Iterator[Problem]:
    if linted.collection.has_toolchain(linted.recipe.toolchain) and (chain := linted.graph.cycle(linted.recipe)):
        message, hint = f"the dependencies form a cycle: {spelled(chain)}", "take one of these dependencies out"
        yield Problem(
            "dependency-cycle", _line_of(linted, chain[1]), message, hint, subject=Subject("dependency", chain[1].name)
        )


@rule("hidden-dependency", scope=COLLECTION, error="A dependency is a hidden module, and is listed as a visible one.")
def hidden_dependencies(linted: RecipeInCollection) -> Iterator[Problem]:
    """eb's robot waits for a visible module that the recipe never makes."""
    for dependency, provider in linted.collection.requirements(linted.recipe):
        if provider and provider.is_hidden and dependency.parameter != "toolchain":
            declared = [found.name for found in linted.recipe.dependencies if found.parameter == "hiddendependencies"]
            if dependency.name not in (*declared, *linted.collection.eb_info.site.hidden_software):
                message = f"{dependency} is hidden by {provider.file_name}, so eb does not find its module"
                hint = "list it in `hiddendependencies` too, or take `hidden = True` out of its recipe"
                yield Problem(
                    "hidden-dependency", dependency.line, message, hint, subject=Subject("dependency", dependency.name)
                )


def _line_of(linted: RecipeInCollection, provider: IndexedRecipe) -> int:
    requirements = linted.collection.requirements(linted.recipe)
    return next((dependency.line for dependency, found in requirements if found is provider), 1)


@rule("reused-checksum", scope=COLLECTION, warning="A source has the checksum of another version's file.")
def reused_checksums(linted: RecipeInCollection) -> Iterator[Problem]:
    """Both names must hold their versions, as a file that two versions share has none, or the same one."""
    own = {source.sha256_start: source for source in linted.recipe.sources}
    for other in linted.collection.sharing_sources(linted.recipe):
        for theirs in other.sources:
            ours = own.get(theirs.sha256_start)
            if (
                ours
                and ours.part == theirs.part
                and ours.version not in theirs.name
                and theirs.version not in ours.name
            ):
                message = f"the checksum of {ours.name} is that of {theirs.name} in {other.file_name}"
                hint = "one of them was not updated; run eb --inject-checksums --force"
                yield Problem(
                    "reused-checksum",
                    own.pop(ours.sha256_start).line,
                    message,
                    hint,
                    subject=Subject("source", ours.name),
                )
