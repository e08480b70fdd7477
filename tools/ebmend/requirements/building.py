"""Read what a Python package needs to be built, and tell what it cannot do without from what it merely lists."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ebmend.requirements.backends import (
    PACKAGE_OF_BACKEND,
    backend_limits,
    hatch_plugins,
    hatch_version_sources,
    key_of_module,
    named_backend,
    version_plugin,
    wrapped_backend,
)
from ebmend.requirements.files import COPIED_MODULES
from ebmend.requirements.lines import needs_in
from ebmend.requirements.model import Need
from ebmend.requirements.parsing import ReadText, cfg_list, list_given_as, strings_in, table_in, written_list

_CODE_TOOLS = ("cython", "pybind11", "nanobind")


def build_needs(
    project: dict[str, Any], read: ReadText, files: Iterable[str], environment: Mapping[str, str]
) -> Iterator[Need]:
    """`project` is its pyproject.toml. `files` are all of the package's, and are seldom looked at."""
    system = table_in(project, "build-system")
    building = list(needs_in(strings_in(system.get("requires")) or (), "build", "pyproject.toml", None, environment))
    backend = named_backend(project)
    if backend and not system.get("backend-path"):
        wanted = Need(PACKAGE_OF_BACKEND.get(backend, backend), "", "backend", "pyproject.toml")
        wanted = wanted._replace(preferred=next((need.limits for need in building if need.key == wanted.key), ""))
        # A module need not be named like its package, so one that the list does not confirm is left alone.
        if backend in PACKAGE_OF_BACKEND or any(need.key == wanted.key for need in building):
            yield wanted
            building = [need for need in building if need.key != wanted.key]
    code, for_rust = read("setup.py"), list[Need]()
    imported = _imported_first(code, read) if building else set()
    # Without a pyproject.toml, an older pip runs setup.py itself, which then tries to download these.
    for_setup = [] if project else _setup_requires(read)
    building += needs_in(for_setup, "build", "setup.py", None, environment)
    plugins, for_hooks = hatch_plugins(project) if backend == "hatchling" else (set(), [])
    building += needs_in(for_hooks, "build", "pyproject.toml", None, environment)
    has_rust_table = "setuptools-rust" in table_in(project, "tool")
    if backend == "maturin" or has_rust_table or "setuptools_rust" in code:
        from ebmend.requirements.rust import rust_needs

        for_rust += rust_needs(read)
    if has_rust_table and backend != "maturin" and any(not need.doubt for need in for_rust):
        plugins.add("setuptools-rust")  # without it, setuptools leaves the extension out and says nothing
    if wrapped := wrapped_backend(project, read):
        plugins.add(key_of_module(wrapped))
    for_version = version_plugin(project, read)
    if for_version and project and all(need.key != for_version for need in building) and "use_scm_version" in code:
        building.append(Need(for_version, "", "build", "setup.py"))
    for need in building:
        if for_setup:
            yield need._replace(kind="backend", limits="", doubt="setup.py may download that during the build")
        elif need.key == for_version:
            tolerant = "setuptools<45" if _setup_requires(read) else ""  # that of Python 2 downloads it
            yield Need(
                need.name, "", "backend", need.origin, preferred=need.limits, is_for_version=True, tolerated_by=tolerant
            )
            if need.limits:
                yield need._replace(kind="backend", is_optional=True, doubt="only a build can tell if that matters")
        elif need.key in imported:
            yield Need(need.name, "", "backend", "setup.py", preferred=need.limits)
        elif need.key in plugins or (need.key in _CODE_TOOLS and _is_used(need.key, read, files)):
            yield Need(need.name, "", "backend", "pyproject.toml", preferred=need.limits)
        elif need.key in hatch_version_sources(project):
            tolerant = "hatchling>=1.22" if read("PKG-INFO") else ""  # that takes the version from there
            yield Need(need.name, "", "backend", "pyproject.toml", preferred=need.limits, tolerated_by=tolerant)
        else:
            yield need
    yield from backend_limits(project, wrapped)
    yield from for_rust


def _setup_requires(read: ReadText) -> list[str]:
    if "setup_requires" in (code := read("setup.py")):
        return written_list(list_given_as("setup_requires", code)) or []
    return cfg_list("setup_requires", read) or []


def _is_used(tool: str, read: ReadText, files: Iterable[str]) -> bool:
    """For one of `_CODE_TOOLS`: whether CMake insists on it, or there is Cython code and none is translated to C."""
    if tool != "cython":
        code = read("CMakeLists.txt")
        is_required = re.search(rf"^find_package\({tool}\b[^)]{{0,200}}\bREQUIRED", code, re.M)
        return bool(is_required) and not re.search(rf"FetchContent_Declare\(\s*{tool}\b", code)
    if re.search(r"^try:\s+(from|import) Cython\b", read("setup.py"), re.M):  # it may do without the compiled code
        return False
    paths = {path for path in files if not re.search(r"(^|/)(tests?|examples?|docs?|bench\w*)/", path)}
    names = {path.rpartition("/")[2] for path in paths}
    stems = [name.rpartition(".pyx")[0] for name in names if name.endswith((".pyx", ".pyx.in"))]
    return bool(stems) and not any(stem + ending in names for stem in stems for ending in (".c", ".cpp", ".cxx", ".cc"))


def _imported_first(code: str, read: ReadText) -> set[str]:
    """The keys of the packages that setup.py imports whatever happens, so that no build can do without them."""
    modules = re.findall(r"\n(?:from|import) (\w+)", re.sub(r'(?s)""".*?"""', "", f"\n{code}"))
    return {key_of_module(one) for one in set(modules) if not (one in COPIED_MODULES and read(f"{one}.py"))}
