"""What a Python package that is built from Rust needs: a compiler that is new enough, and its crates."""

import ast
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ebmend.requirements.backends import backend_of
from ebmend.requirements.model import CRATES, Need
from ebmend.requirements.parsing import ReadText, parsed_python, strings_in, table_in, toml_of

_MANIFEST, _LOCK = "Cargo.toml", "Cargo.lock"
_MOST_MANIFESTS, _MOST_MEMBERS, _DEEPEST = 10, 100, 10
_PATH = re.compile(r"[\w./+-]{1,200}")
_LEAST_FOR_EDITION = {"2021": "1.56", "2024": "1.85"}
_LEAST_FOR_LOCK = {4: "1.78"}
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Try, ast.FunctionDef, ast.Lambda, ast.comprehension)
_OPTIONAL = "its Rust extension may be optional"


class _Target(NamedTuple):
    """A Cargo.toml that the build hands to Cargo."""

    manifest: str
    doubt: str | None = None


def rust_needs(read: ReadText) -> Iterator[Need]:
    """Nothing unless maturin or setuptools-rust is told to build a Cargo.toml that the sources have."""
    crates, origin = set[str](), ""
    parsed = functools.cache(lambda folder, name: toml_of(read(posixpath.join(folder, name))))
    for manifest, doubt in sorted(_targets(read), key=lambda target: bool(target.doubt))[:_MOST_MANIFESTS]:
        path = posixpath.normpath(manifest)
        if not _PATH.fullmatch(path) or not (document := parsed(*posixpath.split(path))):
            continue
        folders = _folders_above(path)
        root = next((folder for folder in folders if "workspace" in parsed(folder, _MANIFEST)), folders[0])
        # Cargo reads the lock file of the workspace, unless that excludes the package.
        locks = (parsed(folder, _LOCK) for folder in (root, folders[0]))
        lock = next((one for one in locks if _own_entry(document, one)), {})
        least = _least_rust(document, table_in(parsed(root, _MANIFEST), "workspace"), lock)
        yield Need("Rust", least and f">={least}", "rust", path, doubt)
        if not (doubt or _brings_crates(read, folders)):
            # Cargo resolves a whole workspace, whichever of its members it builds.
            members = _members(root, parsed(root, _MANIFEST), lock) if lock is parsed(root, _LOCK) else []
            manifests = [document, *(parsed(member, _MANIFEST) for member in members)]
            crates |= _locked_crates(manifests, lock) if lock else _named_crates(document)
            origin = origin or (_LOCK if lock else path)
    if crates:
        yield Need(CRATES, "", "crates", origin, crates=" ".join(sorted(crates)))


def _targets(read: ReadText) -> Iterator[_Target]:
    project = toml_of(read("pyproject.toml"))
    tools, backend = table_in(project, "tool"), backend_of(project)
    if backend == "maturin":
        yield _Target(str(table_in(tools, "maturin").get("manifest-path", _MANIFEST)))
    if backend not in ("setuptools", ""):
        return
    doubt = None if backend else "its own build backend may do without that"
    for kind in ("ext-modules", "bins"):
        for table in _tables(table_in(tools, "setuptools-rust").get(kind)):
            yield _Target(str(table.get("path", _MANIFEST)), _OPTIONAL if table.get("optional") else doubt)
    tree = parsed_python(read("setup.py"))
    setups = (node for node in _always_run(tree) if isinstance(node, ast.keyword) and node.arg == "rust_extensions")
    given = {inner for node in setups for inner in _always_run(node)}
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and _name_of(call.func) in ("RustExtension", "RustBin"):
            options = dict(zip(("target", "path"), call.args, strict=False))
            options |= {keyword.arg or "optional": keyword.value for keyword in call.keywords}  # `**` may hold it
            is_optional = "optional" in options and getattr(options["optional"], "value", True) is not False
            path = getattr(options.get("path"), "value", None)
            is_sure = call in given and not is_optional and (isinstance(path, str) or "path" not in options)
            yield _Target(path if isinstance(path, str) else _MANIFEST, doubt if is_sure else _OPTIONAL)


def _always_run(top: ast.AST) -> Iterator[ast.AST]:
    """The nodes that no condition, function or `try` holds. `if __name__ == "__main__":` is true in every build."""
    waiting = [top]
    while waiting:
        if not isinstance(node := waiting.pop(), _BRANCHES) or _is_main_guard(node):
            yield node
            waiting += ast.iter_child_nodes(node)


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and _name_of(node.test.left) == "__name__"


def _name_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _tables(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _folders_above(path: str) -> list[str]:
    """From the folder of a file up to that of the package."""
    names = path.split("/")[:-1]
    return ["/".join(names[:length]) for length in range(len(names), -1, -1)][:_DEEPEST]


def _members(root: str, manifest: dict[str, Any], lock: dict[str, Any]) -> list[str]:
    """The folders in which a workspace may have packages. For a pattern such as `crates/*`, their names are tried."""
    workspace = table_in(manifest, "workspace")
    local = [str(package.get("name")) for package in _tables(lock.get("package")) if "source" not in package]
    patterns, excluded = (set(strings_in(workspace.get(key)) or ()) for key in ("members", "exclude"))
    folders = {
        pattern.replace("*", name) for pattern in sorted(patterns)[:_MOST_MEMBERS] for name in local[:_MOST_MEMBERS]
    }
    paths = {posixpath.normpath(posixpath.join(root, folder)) for folder in folders - excluded}
    return (
        [root, *sorted(path for path in paths if _PATH.fullmatch(path))[:_MOST_MEMBERS]]
        if "workspace" in manifest
        else []
    )


def _least_rust(manifest: dict[str, Any], workspace: dict[str, Any], lock: dict[str, Any]) -> str:
    """The oldest Rust whose Cargo accepts these files. Empty if they set no limit."""

    def setting(name: str) -> str:
        value = table_in(manifest, "package").get(name)
        return str(table_in(workspace, "package").get(name) if value == {"workspace": True} else value)

    for_lock = _LEAST_FOR_LOCK.get(lock["version"], "") if isinstance(lock.get("version"), int) else ""
    versions = setting("rust-version"), _LEAST_FOR_EDITION.get(setting("edition"), ""), for_lock
    plain = (version for version in versions if re.fullmatch(r"\d{1,9}(\.\d{1,9}){0,2}", version, re.A))
    return max(plain, key=lambda version: [*map(int, version.split("."))], default="")


def _brings_crates(read: ReadText, folders: list[str]) -> bool:
    """Whether the sources tell Cargo to take its crates from somewhere else, such as a folder of their own."""
    paths = (posixpath.join(folder, ".cargo", name) for folder in folders for name in ("config.toml", "config"))
    return any("replace-with" in read(path) for path in paths)


def _dependencies(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The settings of each package that a manifest depends on, by that package's own name.

    Cargo resolves those for tests too, whatever it builds.
    """
    found = {}
    for holder in (manifest, *_tables([*table_in(manifest, "target").values()])):
        for kind in ("dependencies", "build-dependencies", "dev-dependencies"):
            for name, value in table_in(holder, kind).items():
                settings = value if isinstance(value, dict) else {"version": value}
                found[str(settings.get("package", name))] = settings
    return found


def _named_crates(manifest: dict[str, Any]) -> set[str]:
    """Without a lock file, only the direct dependencies are known, and how their versions must start."""
    elsewhere, crates = {"path", "git", "workspace", "registry"}, set[str]()
    for name, settings in _dependencies(manifest).items() if "patch" not in manifest else ():
        if not elsewhere & settings.keys() and re.fullmatch(r"[\w-]+", name, re.A):
            # To Cargo, a plain version allows all that agree with it up to its first number that is not 0.
            plain = re.fullmatch(r"\^?((?:0\.)?[1-9]\d{0,9})(?:\.\d{1,9})*", str(settings.get("version")), re.A)
            crates.add(f"{name}/{plain[1]}." if plain else f"{name}/")
    return crates


def _own_entry(manifest: dict[str, Any], lock: dict[str, Any]) -> dict[str, Any]:
    """What a lock file says of the manifest's own package. Empty if the file is not for it."""
    name = table_in(manifest, "package").get("name")
    return next((one for one in _tables(lock.get("package")) if one.get("name") == name and "source" not in one), {})


def _locked_crates(manifests: list[dict[str, Any]], lock: dict[str, Any]) -> set[str]:
    """The crates that the manifests lead to. A release often locks more, for folders that it leaves out."""
    unvisited: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for package in _tables(lock.get("package")):
        for version in {"", str(package.get("version"))}:  # a dependency's version is left out if there is only one
            unvisited.setdefault((str(package.get("name")), version), []).append(package)
    wanted, crates = list[str](), set[str]()
    for manifest in filter(None, manifests):
        declared, own = _dependencies(manifest), _own_entry(manifest, lock)
        wanted += (text for text in strings_in(own.get("dependencies")) or () if text.partition(" ")[0] in declared)
    while wanted:
        name, version, *_ = *wanted.pop().split(" "), ""
        matches = unvisited.pop((name, version), [])
        for package in matches if len(matches) == 1 else ():
            wanted += strings_in(package.get("dependencies")) or ()
            crate, source = f"{name}/{package.get('version')}", str(package.get("source"))
            if source.startswith("git+"):
                crate += f"@{source.rpartition('#')[2]}"
            if source.startswith(("registry+", "sparse+", "git+")) and re.fullmatch(r"[\w./+@-]+", crate):
                crates.add(crate)
    return crates
