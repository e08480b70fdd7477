"""Rules about what a recipe's dependencies resolve to on the robot path."""

from collections.abc import Iterator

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
    on_by_default=False,
)
def missing_dependencies(linted: RecipeInCollection) -> Iterator[Problem]:
    """Without the toolchain's recipe its hierarchy is not known, so nothing is said of the dependencies then."""
    recipe, collection = linted
    for dependency, provider in collection.requirements(recipe):
        if provider or not dependency.is_resolved:
            continue
        if dependency.parameter == "toolchain":
            message = f"no recipe provides the toolchain {recipe.toolchain}"
            hint, subject = "add its repository with --robot-paths", Subject("toolchain", recipe.toolchain.name)
            yield Problem("missing-dependency", dependency.line, message, hint, subject=subject)
            return
        toolchain = dependency.toolchain or recipe.toolchain
        message = f"no recipe provides {dependency} for {toolchain}"
        subject = Subject("dependency", dependency.name)
        yield Problem(
            "missing-dependency", dependency.line, message, _nearest(dependency, toolchain, collection), subject=subject
        )


def _nearest(dependency: Dependency, toolchain: Toolchain, collection: Collection) -> str | None:
    alike = [name for name in collection.paths() if name.lower().startswith(dependency.name.lower() + "-")]
    usable = [name for name in alike if any(f"-{t.name}-{t.version}" in name for t in collection.hierarchy(toolchain))]
    wanted = f"{dependency.name}-{full_version(dependency.version, toolchain, dependency.suffix)}.eb"
    return did_you_mean(wanted, usable or alike)
