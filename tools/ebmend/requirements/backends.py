"""Which build backend a pyproject.toml uses, and which versions and plugins of it the file needs."""

import functools
import posixpath
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ebmend.collection.artifacts import package_key
from ebmend.requirements.model import LICENSE_FORM, Need
from ebmend.requirements.parsing import ReadText, strings_in, table_in

PACKAGE_OF_BACKEND = {
    "mesonpy": "meson-python",
    "poetry": "poetry-core",
    "pdm": "pdm-backend",
    "sipbuild": "sip",
    "skbuild": "scikit-build",
    "jupyter_packaging": "jupyter-packaging",
}
"""Where the package is not named like the backend's top module."""
_HOOKS_OF_BACKEND = {
    "setuptools": "build_meta",
    "hatchling": "build",
    "flit_core": "buildapi",
    "poetry": "core.masonry",
    "scikit_build_core": "build",
}
_VERSION_PLUGINS = ("setuptools_scm", "setuptools-git-versioning", "versioningit")
_MOST_FOLDERS = 3


def named_backend(project: dict[str, Any]) -> str:
    """The top module of the build backend that a pyproject.toml names. Empty if it names none."""
    return re.split("[.:]", str(table_in(project, "build-system").get("build-backend") or ""))[0]


def backend_of(project: dict[str, Any]) -> str:
    """The top module of the backend that pip imports. Empty if the package brings its own."""
    return "" if table_in(project, "build-system").get("backend-path") else named_backend(project) or "setuptools"


def key_of_module(module: str) -> str:
    """The key of the package that has a build tool's top module."""
    return package_key(PACKAGE_OF_BACKEND.get(module, module))


def wrapped_backend(project: dict[str, Any], read: ReadText) -> str:
    """If the package brings its own backend, the top module of the usual one that this always imports. Else empty."""
    system = table_in(project, "build-system")
    module = str(system.get("build-backend")).partition(":")[0].replace(".", "/")
    for folder in (strings_in(system.get("backend-path")) or [])[:_MOST_FOLDERS]:
        if not re.fullmatch(r"[\w./-]{1,200}", stem := posixpath.normpath(f"{folder}/{module}")):
            continue
        code = read(f"{stem}.py") or read(f"{stem}/__init__.py")
        for top, hooks in _HOOKS_OF_BACKEND.items():
            if re.search(rf"^(from|import) {top}(\.| import ){re.escape(hooks)}\b", code, re.M):
                return top
    return ""


def backend_limits(project: dict[str, Any], wrapped: str) -> Iterator[Need]:
    """The versions of the backend, or of the `wrapped` one, and of what it uses, that accept pyproject.toml."""
    top, own = named_backend(project), package_key(str(table_in(project, "project").get("name")))
    builds_itself = own == key_of_module(top)
    backend = backend_of(project) or (top if builds_itself else wrapped)
    return (need for need in _limits_of(project, backend) if not (builds_itself and need.key == own))


def version_plugin(project: dict[str, Any], read: ReadText) -> str | None:
    """The key of the plugin without which setuptools would give the package the version 0.0.0."""
    tools, code = table_in(project, "tool"), read("setup.py")
    plugins = [name for name in _VERSION_PLUGINS if name in tools] + ["setuptools_scm"] * ("use_scm_version" in code)
    if not plugins or backend_of(project) != "setuptools":
        return None
    tables = table_in(project, "project"), table_in(table_in(tools, "setuptools"), "dynamic")
    is_set = re.search(r"""\bversion\s*=|["']version["']|\*\*""", code) or re.search(
        r"(?m)^version *[=:]", read("setup.cfg")
    )
    return None if is_set or any("version" in table for table in tables) else package_key(plugins[0])


def _limits_of(project: dict[str, Any], backend: str) -> Iterator[Need]:
    """The forms in pyproject.toml for which some versions of a backend refuse the whole file."""
    table, tools = table_in(project, "project"), table_in(project, "tool")
    has_expression, has_files = isinstance(table.get("license"), str), isinstance(table.get("license-files"), list)
    origin = "`license` in pyproject.toml"
    if backend == "setuptools" and (has_expression or has_files):
        yield Need("setuptools", ">=77", "backend", origin, form=LICENSE_FORM)
    if backend == "setuptools" and has_expression:  # it uses its own copy of packaging only if there is no other
        yield Need("packaging", ">=24.2", "backend", origin, is_optional=True, form=LICENSE_FORM)
    if backend == "flit_core" and has_expression:
        yield Need("flit-core", ">=3.11", "backend", origin, is_optional=True, form=LICENSE_FORM)
    if backend == "flit_core" and "metadata" in table_in(tools, "flit"):
        yield Need("flit-core", "<4", "backend", "`[tool.flit.metadata]` in pyproject.toml", is_optional=True)
    if backend == "hatchling" and has_files:
        origin = "`license-files` in pyproject.toml"
        yield Need("hatchling", ">=1.26", "backend", origin, is_optional=True, form=LICENSE_FORM)
    # setuptools looks at the classifiers only if it finds the list of them.
    for classifier in strings_in(table.get("classifiers")) or () if backend in ("hatchling", "setuptools") else ():
        if lacking := recent_classifiers().get(classifier):
            origin = f"`{classifier}` in pyproject.toml"
            yield Need("trove-classifiers", f">{lacking}", "backend", origin, is_optional=True, form=classifier)
    if backend == "poetry" and table and "name" not in table_in(tools, "poetry"):
        yield Need("poetry-core", ">=2", "backend", "`[project]` in pyproject.toml", is_optional=True)
    if backend in ("scikit_build_core", "skbuild"):
        yield Need("cmake", "", "build", "pyproject.toml")
    if backend == "scikit_build_core" and (least := table_in(tools, "scikit-build").get("minimum-version")):
        if least == "build-system.requires":
            listed = str(table_in(project, "build-system").get("requires"))
            least = "".join(re.findall(r"scikit.build.core[^'>]*>= *([\d.]+)", listed)[:1])
        if re.fullmatch(r"\d[\d.]*", str(least)):
            origin = "`minimum-version` in pyproject.toml"
            yield Need("scikit-build-core", f">={least}", "backend", origin, is_optional=True)


@functools.cache
def recent_classifiers() -> dict[str, str]:
    """Each with the last release of trove-classifiers that is known to lack it."""
    table = tomllib.loads(Path(__file__).with_name("classifiers.toml").read_text(encoding="utf-8"))
    return {classifier: release for release, classifiers in table.items() for classifier in classifiers}


def hatch_plugins(project: dict[str, Any]) -> tuple[set[str], list[str]]:
    """The keys of the hooks that hatchling is told to use for a wheel, and the requirements that these list.

    It stops if a hook is unknown.
    """
    hatch = table_in(table_in(project, "tool"), "hatch")
    build = table_in(hatch, "build")
    tables = build, table_in(table_in(build, "targets"), "wheel"), table_in(hatch, "metadata")
    hooks = [(name, table_in(table_in(table, "hooks"), name)) for table in tables for name in table_in(table, "hooks")]
    enabled = {name: settings for name, settings in hooks if settings.get("enable-by-default") is not False}
    listed = [text for settings in enabled.values() for text in strings_in(settings.get("dependencies")) or ()]
    return {package_key(f"hatch-{name}") for name in enabled}, listed


def hatch_version_sources(project: dict[str, Any]) -> set[str]:
    """The keys that the plugin may have from which hatchling gets the package's version."""
    source = table_in(table_in(table_in(project, "tool"), "hatch"), "version").get("source")
    return {package_key(f"hatch-{source}"), package_key(f"hatch-{source}-version")} if source else set()
