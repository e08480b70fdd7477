"""Read what a Python or R package requires from its metadata and its setup files."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ebmend.collection.artifacts import package_key
from ebmend.requirements.backends import named_backend
from ebmend.requirements.building import build_needs
from ebmend.requirements.lines import needs_in
from ebmend.requirements.model import Need, PackageOutline
from ebmend.requirements.parsing import (
    ReadText,
    cfg_list,
    list_given_as,
    parsed_python,
    strings_in,
    table_in,
    toml_of,
    written_list,
)
from ebmend.requirements.setup_flow import is_alike_everywhere

_VARIES = re.compile(r"sys\.version|sys\.platform|platform\.\w+\(|os\.name|environ|getenv|except (Import|ModuleNot)")
_PYTHON_REQUIRES = {
    "setup.py": r"""^[ \t]*+python_requires *= *["']([^"'\n]*)["'] *[,)]""",
    "setup.cfg": r"^python_requires *= *(.+)",
}
_PATCHED = "a patch changes the setup files, and {} was made without it"
_COMPUTED = "setup.py computes its requirements, perhaps for each machine"
_MOST_LISTS = 10
_LONGEST_LIMITS = 200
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
                doubt = _PATCHED.format(origin)
            elif _VARIES.search(code := read("setup.py")) and not is_alike_everywhere(parsed_python(code)):
                doubt = _COMPUTED
            break
    certain = _listed_for_all(read, environment) if doubt and not is_patched else set()
    for need in needs_in(texts or (), "run", origin, doubt, environment):
        yield need._replace(doubt=None) if (need.key, need.limits) in certain else need
    yield from build_needs(project, read, files, environment)
    python = _python_limits(read, project, generated, is_patched=is_patched)
    if python and not python.allows(environment["python_full_version"]):
        yield python


def _python_limits(
    read: ReadText, project: dict[str, Any], generated: Sequence[str], *, is_patched: bool
) -> Need | None:
    """The versions of Python under which pip installs the package."""

    def need(limits: str, origin: str, doubt: str | None = None) -> Need:
        whole = limits if len(limits) <= _LONGEST_LIMITS else limits[:_LONGEST_LIMITS].rpartition(",")[0]
        return Need("Python", "".join(whole.split()), "language", origin, doubt)

    if isinstance(limits := table_in(project, "project").get("requires-python"), str):
        return need(limits, "pyproject.toml")
    counts = {name: read(name).count("python_requires") for name in _PYTHON_REQUIRES}
    for name, pattern in _PYTHON_REQUIRES.items() if "project" not in project and sum(counts.values()) == 1 else ():
        if counts[name] and (found := re.search(pattern, read(name), re.M)):
            return need(found[1], name)
    for path in generated:
        if found := re.search(r"^Requires-Python:(.*)", read(path).partition("\n\n")[0], re.M | re.I):
            origin = path.rpartition("/")[2]
            if is_patched:
                return need(found[1], origin, _PATCHED.format(origin))
            return need(
                found[1], origin, _COMPUTED if counts["setup.py"] and _VARIES.search(read("setup.py")) else None
            )
    return None


def _listed_for_all(read: ReadText, environment: Mapping[str, str]) -> set[tuple[str, str]]:
    """The keys and limits that hold on every machine, though setup.py computes its list.

    They are the items that it writes out beside computed ones, and those of a requirements.txt that it reads, for the
    packages that it does not name itself.
    """
    code = read("setup.py")
    lines = read("requirements.txt").splitlines() if re.search(r"""["']requirements\.txt["']""", code) else []
    named = set(map(package_key, re.findall(r"\w+(?:-\w+)*", code)))
    needs = [need for need in needs_in(lines, "run", "", None, environment) if need.key not in named]
    given = list_given_as("install_requires", code) if "install_requires" in code else None
    items = (getattr(item, "value", None) for item in (given.elts if isinstance(given, ast.List | ast.Tuple) else ()))
    needs += needs_in([item for item in items if isinstance(item, str)], "run", "", None, environment)
    return {(need.key, need.limits) for need in needs}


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
        return written_list(list_given_as("install_requires", code)), "setup.py"
    listed = cfg_list("install_requires", read)
    return listed, "" if listed is None else "setup.cfg"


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
    return PackageOutline(
        {name: str(target).replace(" ", "") for name, target in scripts.items()},
        frozenset(map(package_key, re.findall(r"\w+(?:[.-]\w+)*", "\n".join(texts)))),
        (named_backend(project) or "setuptools") if any(texts[:3]) else "",
        has_list,
        frozenset(files),
        rust[1] if rust else "",
    )


def pytorch_test_needs(read: ReadText) -> Iterator[Need]:
    """What PyTorch's test runner checks for at its start, and what every test file imports."""
    code = read("test/run_test.py")
    # Parsing the whole file would take longer than the rest of a check. A search for `\n` is faster than one for `^`.
    found = re.search(r"\ndef check_pip_packages\(.*?\n(?=\S)", f"\n{code}", re.S)
    if found and "\n    check_pip_packages()" in code:
        listed = next(filter(None, map(written_list, ast.walk(parsed_python(found[0])))), [])
        yield from (Need(name, "", "test", "test/run_test.py") for name in ["pytest", *listed])
    shared = "torch/testing/_internal/common_utils.py"
    imported = re.findall(r"\nimport (expecttest|numpy|pytest)\b", f"\n{read(shared)}" if code else "")
    yield from (Need(name, "", "test", shared) for name in imported)


def r_needs(read: ReadText) -> Iterator[Need]:
    """The packages that `R CMD INSTALL` refuses to do without."""
    fields = dict(re.findall(r"^(Depends|Imports|LinkingTo):(.*(?:\n[ \t].*)*)", read("DESCRIPTION"), re.M))
    for item in ",".join(fields.values()).split(","):
        found = re.fullmatch(r"([A-Za-z][\w.]*)(?:\(([<>=]=?)(\d[\d.-]*)\))?", "".join(item.split()))
        if found and found[1] not in _R_BASE.split():
            limits = (found[2] or "") + (found[3] or "")
            yield Need(found[1], limits, "language" if found[1] == "R" else "r", "DESCRIPTION")
