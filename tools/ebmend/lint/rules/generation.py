"""Upstream's rules for a generation: one version of each dependency, and binutils on GCCcore."""

from collections.abc import Iterator

from ebmend.collection.generations import Generation, Release
from ebmend.collection.versions import version_key
from ebmend.errors import EbmendError
from ebmend.lint.finding import Problem, Subject
from ebmend.lint.registry import upstream_rule
from ebmend.lint.scopes import COLLECTION, RECIPE, LintedRecipe, RecipeInCollection
from ebmend.recipe.model import Dependency
from ebmend.recipe.spans import ListItem
from ebmend.wording import counted

_OLDEST_GCCCORE = version_key("10.3")
_COMPILE_NOTHING = (
    "Binary",
    "JAR",
    "PackedBinary",
    "BinariesTarball",
    "Tarball",
    "EB_VSCode",
    "ANIcalculator",
    "Eigen",
)
_OTHER_BUILDS = (
    "-CUDA-",
    "-Python-",
    "-minimal",
    "-serial",
    "-amd",
    "-int8",
    "-int64",
    "-BLIS-",
    "-bf",
    "-bl",
    "-PEXSI",
    "-pypzpx",
)
"""Suffixes of builds that upstream allows beside the usual one."""


@upstream_rule(
    "dependency-variant", scope=COLLECTION, error="A dependency is a second version in its generation.", fixes=True
)
def dependency_variants(linted: RecipeInCollection) -> Iterator[Problem]:
    """As for upstream, only what is loaded at run time counts, so a generation may have several of a build tool."""
    recipe = linted.recipe
    generation = linted.generations.of(recipe.toolchain)
    if generation is None or version_key(generation.gcccore) < _OLDEST_GCCCORE:
        return
    for dependency in recipe.dependencies:
        release = dependency.version, dependency.suffix
        if dependency.parameter != "dependencies" or not _counts(dependency, recipe.suffix):
            continue
        users = _users(linted, generation, dependency.name)
        users.setdefault(release, set()).add(recipe.path)
        rivals = {other: paths for other, paths in users.items() if _are_rivals(dependency.name, release, other)}
        if not rivals or _is_established(linted, dependency, users[release]):
            continue
        settled = {
            other: paths for other, paths in rivals.items() if linted.change and not all(map(linted.change.has, paths))
        }
        best = max(
            settled or {**rivals, release: users[release]}, key=lambda r: (len(users[r]), version_key(r[0]), r[1])
        )
        if best != release:
            message = (
                f"{dependency} is a second version in {generation.name}, where {counted(len(users[best]), 'recipe')} "
            )
            message += f"{'uses' if len(users[best]) == 1 else 'use'} {''.join(best)}"
            hint = f"take {''.join(best)}, or ask upstream's maintainers for an exception"
            fix = linted.version_fix(dependency, best[0]) if len(rivals) == 1 and best[1] == dependency.suffix else None
            yield Problem(
                "dependency-variant",
                dependency.line,
                message,
                hint,
                fix,
                subject=Subject("dependency", dependency.name),
            )


def _counts(dependency: Dependency, suffix_of_user: str) -> bool:
    """Not if the user's suffix names this version, or if the two are released together and share it."""
    if not dependency.is_resolved or dependency.follows_version or dependency.name == "binutils":
        return False
    short = ".".join(dependency.version.split(".")[: 2 if dependency.name == "Java" else None])
    named = f"-{dependency.name.removesuffix('core')}-{short}"
    return named not in suffix_of_user and not any(mark in dependency.suffix for mark in _OTHER_BUILDS)


def _users(linted: RecipeInCollection, generation: Generation, software: str) -> dict[Release, set[str]]:
    """The other recipes that load each release."""
    found: dict[Release, set[str]] = {}
    for user, dependency in generation.entries(software):
        is_other = user.module_name != linted.recipe.module_name
        if dependency.parameter == "dependencies" and _counts(dependency, user.suffix) and is_other:
            found.setdefault((dependency.version, dependency.suffix), set()).add(user.path)
    return found


def _are_rivals(software: str, one: Release, other: Release) -> bool:
    """Python 2 and 3 may stand side by side, and Java 21 is a name for Java 21.0.5."""
    if software in ("Python", "Tkinter") and one[0][:2] != other[0][:2]:
        return False
    is_wrapper = one[0].startswith(other[0] + ".") or other[0].startswith(one[0] + ".")
    return one != other and not (is_wrapper and software in ("Java", "dotNET-Core"))


def _is_established(linted: RecipeInCollection, dependency: Dependency, users: set[str]) -> bool:
    """What the target branch has already stands in for upstream's list of exceptions."""
    if linted.change is None:
        return False
    if not all(map(linted.change.has, users)):
        return True
    earlier = (linted.change.before(path, linted.collection.eb_info.vocabulary) for path in sorted(users))
    return any(found[:3] == dependency[:3] for recipe in earlier if recipe for found in recipe.dependencies)


@upstream_rule("missing-binutils", scope=RECIPE, error="A GCCcore recipe is not built with binutils.", fixes=True)
def missing_binutils(linted: LintedRecipe) -> Iterator[Problem]:
    recipe, parameters = linted.recipe, linted.document.parameters
    if (
        recipe.toolchain.name != "GCCcore"
        or parameters.get("easyblock") in _COMPILE_NOTHING
        or recipe.name in _COMPILE_NOTHING
    ):
        return
    compiles = any(map(parameters.get, ("sources", "exts_list", "components", "crates")))
    if compiles and not any(dependency.name in ("binutils", "GCC") for dependency in recipe.dependencies):
        line = linted.document.line_of_parameter(
            "builddependencies" if "builddependencies" in parameters else "toolchain"
        )
        message, hint = "GCCcore has no binutils, and the recipe lists none", "add binutils to `builddependencies`"
        yield Problem(
            "missing-binutils",
            line,
            message,
            hint,
            lambda: _with_binutils(linted),
            subject=Subject("dependency", "binutils"),
        )


def _with_binutils(linted: LintedRecipe) -> str:
    """The version is the one that the generation's GCC is made with."""
    recipe = linted.recipe
    with linted.collection() as collection:
        compiler = collection.find("GCC", recipe.toolchain.version)
        versions = [found.version for found in (compiler.dependencies if compiler else ()) if found.name == "binutils"]
        versions += (
            found.version for found in collection.of_software("binutils") if found.toolchain == recipe.toolchain
        )
    if not versions:
        raise EbmendError(
            f"{recipe.path}: the robot path has no binutils for {recipe.toolchain}", "add it with --robot-paths"
        )
    editor, item = linted.editor(), f"('binutils', {versions[0]!r})"
    if "builddependencies" in linted.document.parameters:
        return editor.insert(("builddependencies",), ListItem([item]), 0)
    return editor.set_parameter("builddependencies", f"[{item}]", after=["checksums", "patches", "sources"])
