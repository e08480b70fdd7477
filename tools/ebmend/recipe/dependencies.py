"""The forms in which recipes list their dependencies."""

import ast
from collections.abc import Iterator
from typing import Any

from ebmend.recipe.document import RecipeDocument
from ebmend.recipe.limits import Budget
from ebmend.recipe.model import SYSTEM, Dependency, Toolchain
from ebmend.recipe.templates import Templates

PARAMETERS = ("dependencies", "hiddendependencies", "builddependencies")


def read_dependencies(document: RecipeDocument, arch: str, budget: Budget) -> Iterator[Dependency]:
    """The dependencies that hold on this architecture, with templates unresolved. External modules are left out."""
    version = document.parameters.get("version")
    for parameter in PARAMETERS:
        listed = document.parameters.get(parameter)
        if not listed or not isinstance(listed, list | tuple | set):
            continue
        first_line = document.line_of_parameter(parameter)
        nested = all(
            isinstance(item, list | tuple) and all(isinstance(x, list | tuple) for x in item) for item in listed
        )
        for iteration, group in enumerate(listed if nested else [listed]):
            items = sorted(group, key=repr) if isinstance(group, set) else group
            budget.entries(len(items))
            for item, line in zip(items, document.lines_of(items, first_line), strict=True):
                if found := _fields(item, arch):
                    if node := document.evaluation.display_of(item):
                        span = node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0
                    follows = "%(version" in found[1] or (found[1] is version and _names_variable(document, item))
                    yield Dependency(*found, parameter, iteration, line, span if node else None, follows)


def resolved(dependency: Dependency, templates: Templates, budget: Budget) -> Dependency:
    """The dependency with its templates filled in."""
    if "%" not in dependency.name + dependency.version + dependency.suffix and not dependency.toolchain:
        return dependency
    name, version, suffix = templates.resolve((dependency.name, dependency.version, dependency.suffix), budget)
    toolchain = dependency.toolchain
    toolchain = toolchain and Toolchain(*templates.resolve([*toolchain], budget))
    return dependency._replace(name=name, version=version, suffix=suffix, toolchain=toolchain)


def _names_variable(document: RecipeDocument, item: Any) -> bool:
    """Python shares short strings, so being the same object does not show that a version came from a variable."""
    return isinstance(document.node_of(item, "version" if isinstance(item, dict) else 1), ast.Name)


def _fields(item: Any, arch: str) -> tuple[str, str, str, Toolchain | None] | None:
    if type(item) is tuple and len(item) == 2 and type(item[0]) is type(item[1]) is str:  # as most are
        return None if item[1] == "EXTERNAL_MODULE" else (item[0], item[1], "", None)
    if isinstance(item, list | tuple) and item and item[-1] != "EXTERNAL_MODULE":
        item = dict(zip(("name", "version", "versionsuffix", "toolchain"), item, strict=False))
    if not isinstance(item, dict):
        return None
    name, version, suffix = item.get("name"), item.get("version"), item.get("versionsuffix") or ""
    if isinstance(version, dict):
        cpu = {"aarch64": "AArch64", "ppc64le": "POWER", "riscv64": "RISCV64"}.get(arch, arch)
        version = version.get(f"arch={cpu}", version.get("arch=*"))
    if not (isinstance(name, str) and isinstance(version, str) and isinstance(suffix, str)):
        return None
    match item.get("toolchain", item.get("system")):
        case True:
            return name, version, suffix, SYSTEM
        case {"name": str(tool), "version": str(release)} | [str(tool), str(release)]:
            return name, version, suffix, Toolchain(tool, release)
    return name, version, suffix, None
