"""Read what a Python or R package requires from its metadata and its setup files."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ebmend.collection.artifacts import package_key
from ebmend.requirements.backends import (
    PACKAGE_OF_BACKEND,
    backend_limits,
    hatch_plugins,
    hatch_version_sources,
    version_plugin,
    wrapped_backend,
)
from ebmend.requirements.lines import read_requirement
from ebmend.requirements.model import Need, NeedKind, PackageOutline
from ebmend.requirements.parsing import ReadText, parsed_python, strings_in, table_in, toml_of
from ebmend.requirements.setup_flow import is_alike_everywhere

_VARIES = re.compile(r"sys\.version|sys\.platform|platform\.\w+\(|os\.name|environ|getenv|except (Import|ModuleNot)")
_CODE_TOOLS = ("cython", "pybind11", "nanobind")
_MOST_LISTS = 10
_R_BASE = "base compiler datasets grDevices graphics grid methods parallel splines stats stats4 tcltk tools utils"


def python_needs(
    read: ReadText, generated: Sequence[str], files: Iterable[str], environment: Mapping[str, str], *, is_patched: bool
) -> Iterator[Need]:
    """`generated` are the files, such as PKG-INFO, that were written from the setup files when the release was made.

    `is_patched` says that a patch changes a setup file, which leaves those behind. `files` are all of the package's,
    and are seldom looked at.
    """
    project = toml_of(read("pyproject.toml"))
    (texts, origin), doubt = static_requirements(read, project), None
    for path in generated if texts is None else ():
        text = read(path)
        texts = _requires_txt(text) if path.endswith(".txt") else _requires_dist(text)
        if texts:
            origin = path.rpartition("/")[2]
            if is_patched:
                doubt = f"a patch changes the setup files, and {origin} was made without it"
            elif _VARIES.search(code := read("setup.py")) and not is_alike_everywhere(parsed_python(code)):
                doubt = "setup.py computes its requirements, perhaps for each machine"
            break
    certain = _listed_for_all(read, environment) if doubt and not is_patched else set()
    for need in _needs(texts or (), "run", origin, doubt, environment):
        yield need._replace(doubt=None) if (need.key, need.limits) in certain else need
    system = table_in(project, "build-system")
    building = list(_needs(strings_in(system.get("requires")) or (), "build", "pyproject.toml", None, environment))
    backend = system.get("build-backend")
    if isinstance(backend, str) and not system.get("backend-path"):
        top = re.split("[.:]", backend)[0]
        wanted = Need(PACKAGE_OF_BACKEND.get(top, top), "", "backend", "pyproject.toml")
        wanted = wanted._replace(preferred=next((need.limits for need in building if need.key == wanted.key), ""))
        # A module need not be named like its package, so one that the list does not confirm is left alone.
        if top in PACKAGE_OF_BACKEND or any(need.key == wanted.key for need in building):
            yield wanted
            building = [need for need in building if need.key != wanted.key]
    code, for_rust = read("setup.py"), list[Need]()
    imported = _imported_first(code, read) if building else set()
    # Without a pyproject.toml, an older pip runs setup.py itself, which then tries to download these.
    for_setup = [] if project else _setup_requires(read)
    building += _needs(for_setup, "build", "setup.py", None, environment)
    plugins, for_hooks = hatch_plugins(project) if str(backend).startswith("hatchling") else (set(), [])
    building += _needs(for_hooks, "build", "pyproject.toml", None, environment)
    has_rust_table = "setuptools-rust" in table_in(project, "tool")
    if backend == "maturin" or has_rust_table or "setuptools_rust" in code:
        from ebmend.requirements.rust import rust_needs

        for_rust += rust_needs(read)
    if has_rust_table and backend != "maturin" and any(not need.doubt for need in for_rust):
        plugins.add("setuptools-rust")  # without it, setuptools leaves the extension out and says nothing
    if wrapped := wrapped_backend(project, read):
        plugins.add(package_key(PACKAGE_OF_BACKEND.get(wrapped, wrapped)))
    for_version = version_plugin(project, read)
    for need in building:
        if for_setup:
            yield need._replace(kind="backend", limits="", doubt="setup.py may download that during the build")
        elif need.key == for_version:
            tolerant = "setuptools<45" if "setup_requires" in code else ""  # that of Python 2 downloads it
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
    yield from backend_limits(project, read)
    yield from for_rust


def _setup_requires(read: ReadText) -> list[str]:
    if "setup_requires" in (code := read("setup.py")):
        return _written_list(_list_given_as("setup_requires", code)) or []
    return _cfg_list("setup_requires", read) or []


def _listed_for_all(read: ReadText, environment: Mapping[str, str]) -> set[tuple[str, str]]:
    """The keys and limits that hold on every machine, though setup.py computes its list.

    They are the items that it writes out beside computed ones, and those of a requirements.txt that it reads, for the
    packages that it does not name itself.
    """
    code = read("setup.py")
    lines = read("requirements.txt").splitlines() if re.search(r"""["']requirements\.txt["']""", code) else []
    named = set(map(package_key, re.findall(r"\w+(?:-\w+)*", code)))
    needs = [need for need in _needs(lines, "run", "", None, environment) if need.key not in named]
    given = _list_given_as("install_requires", code) if "install_requires" in code else None
    items = (getattr(item, "value", None) for item in (given.elts if isinstance(given, ast.List | ast.Tuple) else ()))
    needs += _needs([item for item in items if isinstance(item, str)], "run", "", None, environment)
    return {(need.key, need.limits) for need in needs}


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
    modules = re.findall(r"^(?:from|import) (\w+)", re.sub(r'(?s)""".*?"""', "", code), re.M)
    is_shipped = "versioneer" in modules and read("versioneer.py")  # it is made to be copied into a package
    return {
        package_key(PACKAGE_OF_BACKEND.get(one, one)) for one in modules if not (is_shipped and one == "versioneer")
    }


def static_requirements(read: ReadText, project: dict[str, Any]) -> tuple[list[str] | None, str]:
    """Those that are written out in a setup file, with its name. None if they are computed."""
    table = table_in(project, "project")
    if "dependencies" in table:
        return strings_in(table["dependencies"]), "pyproject.toml"
    dynamic = table_in(table_in(table_in(table_in(project, "tool"), "setuptools"), "dynamic"), "dependencies").get(
        "file"
    )
    if (paths := strings_in([dynamic]) or strings_in(dynamic)) and "dependencies" in (
        strings_in(table.get("dynamic")) or ()
    ):
        texts = [read(path) for path in paths[:_MOST_LISTS]]
        if all(texts) and re.fullmatch(r"[\w./-]+", paths[0]):
            return "\n".join(texts).splitlines(), paths[0]
    if "install_requires" in (code := read("setup.py")):
        return _written_list(_list_given_as("install_requires", code)), "setup.py"
    listed = _cfg_list("install_requires", read)
    return listed, "" if listed is None else "setup.cfg"


def _cfg_list(option: str, read: ReadText) -> list[str] | None:
    """None unless setup.cfg writes it out."""
    if option not in read("setup.cfg"):
        return None
    import configparser

    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read("setup.cfg"))
        listed = parser.get("options", option)
    except configparser.Error:
        return None
    return None if listed.strip().startswith("file:") else listed.splitlines()


def _written_list(node: ast.AST | None) -> list[str] | None:
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else None
    return None if items is None else strings_in([getattr(item, "value", None) for item in items])


@functools.lru_cache(1)
def _list_given_as(keyword: str, code: str) -> ast.expr | None:
    """The list that `setup()` is given. Of a variable that is only ever added to, its first items are certain."""
    tree = parsed_python(code)
    nodes = list(ast.walk(tree))
    given = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == keyword]
    if len(given) != 1 or any(getattr(node, "value", None) == keyword for node in nodes):
        return None
    if not isinstance(given[0], ast.Name):
        return given[0]
    name = given[0].id
    harmless: set[ast.AST] = {given[0]}
    for node in nodes:
        if isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
            harmless.add(node.target)
        elif isinstance(node, ast.Attribute) and node.attr in ("append", "extend"):
            harmless.add(node.value)
        elif isinstance(node, ast.BinOp):
            harmless |= {node.left, node.right}
    others = [node for node in nodes if isinstance(node, ast.Name) and node.id == name and node not in harmless]
    bodies = [tree.body, *(node.body for node in tree.body if isinstance(node, ast.FunctionDef))]
    firsts = [node for body in bodies for node in body if isinstance(node, ast.Assign) and node.targets == others]
    return firsts[0].value if firsts else None


def _requires_dist(text: str) -> list[str]:
    """The `Requires-Dist` fields of a metadata file. They stand above its first empty line, and may be folded."""
    return re.findall(r"^Requires-Dist:(.*(?:\n[ \t].*)*)", text.partition("\n\n")[0], re.M | re.I)


def _requires_txt(text: str) -> list[str]:
    """An egg's list, in which a heading such as `[extra:marker]` holds for the lines below it."""
    found, extra, marker = [], "", ""
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            extra, _, marker = line[1:-1].partition(":")
        elif line and not extra:
            found.append(f"{line}; {marker}" if marker else line)
    return found


def _needs(
    texts: Sequence[str], kind: NeedKind, origin: str, doubt: str | None, environment: Mapping[str, str]
) -> Iterator[Need]:
    for text in texts:
        if found := read_requirement(" ".join(text[:1000].partition(" #")[0].split()), environment):
            yield Need(found.name, found.limits, kind, origin, doubt)


def python_outline(read: ReadText, generated: Sequence[str], files: Iterable[str]) -> PackageOutline:
    """`generated` and `files` are as for `python_needs`."""
    project = toml_of(read("pyproject.toml"))
    scripts: dict[str, Any] = dict(table_in(table_in(table_in(project, "tool"), "poetry"), "scripts"))
    for kind in ("scripts", "gui-scripts"):
        scripts |= table_in(table_in(project, "project"), kind)
    for path in generated:
        text = read(path.rpartition("/")[0] + "/entry_points.txt") if "/" in path else ""
        for section in re.findall(r"^\[(?:console|gui)_scripts\]\n(.*?)(?=^\[|\Z)", text, re.M | re.S):
            scripts |= dict(re.findall(r"^(\S+) *= *(\S+)", section, re.M))
    for listed in re.findall(r"(?<![\w'\"])scripts *= *\[([^]]{0,5000})", read("setup.py")):
        scripts |= {path.rpartition("/")[2]: path for path in re.findall(r"['\"]([\w./-]+)['\"]", listed)}
    rust = re.search(r'^rust-version *= *"(\d+(?:\.\d+){0,2})"', read("Cargo.toml"), re.M)
    texts = [read(name) for name in ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")]
    for path in generated:
        texts += [read(path)] if path.endswith(".txt") else _requires_dist(read(path))
    has_list = static_requirements(read, project)[0] is not None or not read("setup.py")
    has_list = has_list or any(path.endswith(".txt") or _requires_dist(read(path)) for path in generated)
    backend = table_in(project, "build-system").get("build-backend")
    return PackageOutline(
        {name: str(target).replace(" ", "") for name, target in scripts.items()},
        frozenset(map(package_key, re.findall(r"\w+(?:[.-]\w+)*", "\n".join(texts)))),
        re.split("[.:]", str(backend or "setuptools"))[0] if any(texts[:3]) else "",
        has_list,
        frozenset(files),
        rust[1] if rust else "",
    )


def pytorch_test_needs(read: ReadText) -> Iterator[Need]:
    """What PyTorch's test runner checks for at its start, and what every test file imports."""
    code = read("test/run_test.py")
    # Parsing the whole file would take longer than the rest of a check.
    if (found := re.search(r"^def check_pip_packages\(.*?^(?=\S)", code, re.M | re.S)) and re.search(
        r"^    check_pip_packages\(\)", code, re.M
    ):
        listed = next(filter(None, map(_written_list, ast.walk(parsed_python(found[0])))), [])
        yield from (Need(name, "", "test", "test/run_test.py") for name in ["pytest", *listed])
    shared = "torch/testing/_internal/common_utils.py"
    imported = re.findall(r"^import (expecttest|numpy|pytest)\b", read(shared) if code else "", re.M)
    yield from (Need(name, "", "test", shared) for name in imported)


def r_needs(read: ReadText) -> Iterator[Need]:
    """The packages that `R CMD INSTALL` refuses to do without."""
    fields = dict(re.findall(r"^(Depends|Imports|LinkingTo):(.*(?:\n[ \t].*)*)", read("DESCRIPTION"), re.M))
    for item in ",".join(fields.values()).split(","):
        found = re.fullmatch(r"([A-Za-z][\w.]*)(?:\(([<>=]=?)(\d[\d.-]*)\))?", "".join(item.split()))
        if found and found[1] not in _R_BASE.split():
            yield Need(found[1], (found[2] or "") + (found[3] or ""), "r", "DESCRIPTION")
