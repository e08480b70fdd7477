"""Upstream's conventions for what a recipe says. They count with `--profile upstream`."""

import ast
import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

from ebmend.collection.versions import version_key
from ebmend.lint.finding import Problem, Subject, shown
from ebmend.lint.registry import upstream_rule
from ebmend.lint.scopes import RECIPE, LintedRecipe
from ebmend.recipe import checksums
from ebmend.recipe.model import Source
from ebmend.recipe.spans import Brackets, SpanEdit

_PYTHON_EASYBLOCKS = ("PythonPackage", "PythonBundle", "CargoPythonPackage", "CargoPythonBundle")
_ON_BY_DEFAULT = ("download_dep_fail", "sanity_pip_check", "use_pip")
_NEED_NO_SOURCE = (
    *(
        "BuildEnv",
        "Bundle",
        "CrayToolchain",
        "ModuleRC",
        "SystemCompiler",
        "SystemCompilerGCC",
        "SystemMPI",
        "Toolchain",
    ),
    *("imkl-FFTW", "minizip", "gnupg-bundle"),
)
_CHECK_THEMSELVES = (
    *_PYTHON_EASYBLOCKS,
    *("BuildEnv", "CMakePythonPackage", "ConfigureMakePythonPackage", "CrayToolchain", "GoPackage", "JuliaBundle"),
    *("JuliaPackage", "ModuleRC", "PerlBundle", "SystemCompiler", "SystemCompilerGCC", "Toolchain"),
)
_BUNDLES_OF_DEPENDENCIES = (
    *("Autotools", "CESM-deps", "CUDA", "ESL-Bundle", "FEniCS", "GCC", "Jupyter-bundle", "Python-bundle", "ROCm"),
    *("llvm-compilers", "rocm-compilers"),
)


def _about(
    linted: LintedRecipe,
    rule: str,
    parameter: str,
    message: str,
    hint: str | None = None,
    fix: Callable[[], str] | None = None,
) -> Problem:
    line = linted.document.line_of_parameter(parameter)
    return Problem(rule, line, message, hint, fix, subject=Subject("parameter", parameter))


def _in_text(linted: LintedRecipe, pattern: str) -> Iterator[tuple[int, re.Match[bytes]]]:
    """Upstream searches the text for these, comments included."""
    for found in re.finditer(pattern.encode(), linted.spans.data, re.M):
        yield linted.spans.line_number(found.start()), found


def _without(linted: LintedRecipe, parameter: str) -> Callable[[], str]:
    return lambda: linted.editor().remove((parameter,))


@upstream_rule("redefined-parameter", scope=RECIPE, error="A name is assigned twice at the start of a line.")
def redefined(linted: LintedRecipe) -> Iterator[Problem]:
    first: dict[bytes, int] = {}
    for line, found in _in_text(linted, r"^(\w+)\s*="):
        if first.setdefault(found[1], line) != line:
            name = found[1].decode()
            message = f"`{name}` is assigned already, on line {first[found[1]]}"
            yield Problem(
                "redefined-parameter", line, message, "use +=, or another name", subject=Subject("parameter", name)
            )


@upstream_rule("redundant-default", scope=RECIPE, error="A parameter is set to what it is anyway.", fixes=True)
def redundant_defaults(linted: LintedRecipe) -> Iterator[Problem]:
    document, main = linted.document, linted.recipe.main
    names = [name for name in _ON_BY_DEFAULT if document.parameters.get(name) is True]
    names += ["build_type"] * (document.parameters.get("build_type") == "Release")
    if document.parameters.get("easyblock") == "PythonPackage":
        names += ["source_urls"] * (document.parameters.get("source_urls") == list(main.easyblock.source_urls))
    for name in names:
        yield _about(
            linted, "redundant-default", name, f"`{name}` is set to its default", "remove it", _without(linted, name)
        )
    for value, node in document.evaluation.displays.values():
        for at, key in enumerate(node.keys) if isinstance(node, ast.Dict) and isinstance(value, dict) else ():
            if isinstance(key, ast.Constant) and key.value in _ON_BY_DEFAULT and value.get(key.value) is True:  # type: ignore[attr-defined]
                # An extension may be turning back on what the recipe has turned off for all.
                is_needed = False in (main.options.get(str(key.value)), _defaults(linted).get(key.value))
                fix = None if is_needed else linted.fix(Brackets(linted.spans, node).remove(at))
                yield Problem("redundant-default", key.lineno, f"{key.value!r} is set to its default", "remove it", fix)


def _defaults(linted: LintedRecipe) -> dict[Any, Any]:
    found = linted.document.parameters.get("exts_default_options")
    return found if isinstance(found, dict) else {}


@upstream_rule("deprecated-form", scope=RECIPE, error="A parameter, a spelling or a URL has a successor.", fixes=True)
def deprecated_forms(linted: LintedRecipe) -> Iterator[Problem]:
    document = linted.document
    for old, new in {**linted.vocabulary.deprecated_parameters, "parallel": "maxparallel"}.items():
        if statements := document.evaluation.assignments.get(old):
            start, fix = linted.spans.of(statements[0])[0], None
            if len(statements) == 1 and new not in document.parameters and document.parameters.get(old) is not False:
                fix = linted.fix([SpanEdit(start, start + len(old), new)])
            yield _about(linted, "deprecated-form", old, f"`{old}` is deprecated", f"use `{new}`", fix)
    for value, node in document.evaluation.displays.values() if linted.recipe.toolchain.name != "system" else ():
        if isinstance(node, ast.Tuple) and isinstance(value, tuple) and len(node.elts) == 4 and value[-1] is True:
            listed = (found.name for found in linted.recipe.dependencies if found.line == node.lineno)
            if value[0] in listed:
                message, fix = (
                    f"True stands for the system toolchain of {value[0]}",
                    linted.fix([linted.spans.replace(node.elts[3], "SYSTEM")]),
                )
                yield Problem("deprecated-form", node.lineno, message, "write SYSTEM", fix)
    for line, found in _in_text(linted, r"github\.com/hpcugent/easybuild|hpcugent\.github\.(?:com|io)/easybuild"):
        fix = linted.fix([SpanEdit(*found.span(), found[0].decode().replace("hpcugent", "easybuilders"))])
        yield Problem(
            "deprecated-form", line, f"{found[0].decode()} is an old URL", "EasyBuild is at easybuilders now", fix
        )


@upstream_rule("default-moduleclass", scope=RECIPE, error="The module class is not set, or is `base`.")
def default_moduleclass(linted: LintedRecipe) -> Iterator[Problem]:
    if linted.document.parameters.get("moduleclass", "base") == "base":
        hint = "choose one from `eb --show-default-moduleclasses`"
        yield _about(linted, "default-moduleclass", "moduleclass", "the module class is `base`, the default", hint)


@upstream_rule(
    "module-variable", scope=RECIPE, error="The module sets a variable in a way that upstream has given up.", fixes=True
)
def module_variables(linted: LintedRecipe) -> Iterator[Problem]:
    document = linted.document
    for parameter in ("modextrapaths", "modextravars"):
        variables = document.parameters.get(parameter)
        for name, value in variables.items() if isinstance(variables, dict) else ():
            paths = linted.recipe.main.templates.text(str(value)) if name == "PYTHONPATH" else ""
            better = {
                "R_LIBS": "'R_LIBS_SITE'",
                "CPATH": "MODULE_LOAD_ENV_HEADERS" * (parameter == "modextrapaths"),
            }.get(name)
            line, subject = (
                document.line_of(variables, name, document.line_of_parameter(parameter)),
                Subject("parameter", parameter),
            )
            if better:
                nodes = linted.literals.get(name, [])
                fix = linted.fix([linted.spans.replace(nodes[0], better)]) if len(nodes) == 1 else None
                yield Problem(
                    "module-variable", line, f"`{parameter}` sets {name}", f"write {better}", fix, subject=subject
                )
            elif parameter == "modextrapaths" and re.search(r"(^|')lib/python\d\.\d+/site-packages($|')", paths):
                message = "`modextrapaths` adds the usual site-packages to PYTHONPATH"
                yield Problem(
                    "module-variable", line, message, "remove it; eb adds that folder itself", subject=subject
                )
    for line, _ in _in_text(linted, r"\$root"):
        yield Problem("module-variable", line, "$root does not work in a Lua module", "write %(installdir)s")


@upstream_rule(
    "build-option", scope=RECIPE, error="`configopts` sets what CMake's or Meson's easyblock has a parameter for."
)
def build_options(linted: LintedRecipe) -> Iterator[Problem]:
    options = str(linted.document.parameters.get("configopts"))
    flags = {"-DCMAKE_BUILD_TYPE": "build_type", r"-DCMAKE_INSTALL_LIBDIR(?=(:PATH)?=\S)": "install_libdir"}
    flags |= {"--buildtype(?=[ =])": "buildtype"} if linted.document.parameters.get("easyblock") == "MesonNinja" else {}
    for pattern, parameter in flags.items():
        if found := re.search(pattern, options):
            hint = f"set `{parameter}` instead, unless it is the default"
            yield _about(linted, "build-option", "configopts", f"`configopts` has {found[0]}", hint)


@upstream_rule(
    "python-convention", scope=RECIPE, error="The recipe breaks a convention for Python packages.", fixes=True
)
def python_conventions(linted: LintedRecipe) -> Iterator[Problem]:
    recipe, parameters = linted.recipe, linted.document.parameters
    easyblock, about = parameters.get("easyblock"), functools.partial(_about, linted, "python-convention")
    for part in recipe.parts:
        own = parameters if part is recipe.main else part.written[2] if len(part.written) > 2 else {}
        if part.kind != "component" and not own.get("pip_no_build_isolation", True):
            line = part.line if part.name else linted.document.line_of_parameter("pip_no_build_isolation")
            hint = "pip would download the build's requirements; add them to `builddependencies`"
            yield Problem("python-convention", line, "`pip_no_build_isolation` is turned off", hint)
    if easyblock == "Bundle" and parameters.get("exts_defaultclass") == "PythonPackage":
        yield about("easyblock", "a Bundle installs Python packages", "write easyblock = 'PythonBundle'")
    if easyblock in ("PythonBundle", "PythonPackage") and any(
        d.name == "Rust" or "-Rust-" in d.suffix for d in recipe.dependencies
    ):
        yield about(
            "easyblock", f"a {easyblock} needs Rust", f"write easyblock = 'Cargo{easyblock}', and list the crates"
        )
    if easyblock in _PYTHON_EASYBLOCKS:
        is_checked = parameters.get("sanity_pip_check", True) or _defaults(linted).get("sanity_pip_check")
        if not is_checked and not recipe.name.startswith(("vsc-mympirun", "ReFrame")):
            yield about(
                "sanity_pip_check", "`sanity_pip_check` is turned off", "remove it, and add what `pip check` misses"
            )
    else:
        yield from _python_calls(linted)
    pythons = [d.version for d in recipe.dependencies if d.name == "Python" and d.parameter == "dependencies"]
    in_suffix = re.search(r"-Python-([23])\.\d+\.\d+", recipe.version_suffix)
    for version in pythons[:1] if recipe.name not in ("Tkinter", "Z3") else ():
        if version_key(version) >= version_key("3.8.6") and in_suffix and in_suffix[1] == "3":
            yield about("versionsuffix", "the suffix has Python's version", "remove it; the generation implies it")
        elif version_key(version) < version_key("3.8.6") and not in_suffix:
            yield about("versionsuffix", f"the suffix does not say Python {version}", "add -Python-%(pyver)s")


def _python_calls(linted: LintedRecipe) -> Iterator[Problem]:
    for line, found in _in_text(linted, r"^.*\bpython .*"):
        code = re.sub(rb"# .*", b"", found[0])
        call = re.search(rb"\bpython (?=(?:-c|-m|cc|[^ ]{0,200}\w.py) )", code)
        if call and not re.search(rb"\bpython (?:-\w+ ){0,20}-s ", code):
            fix = linted.fix([SpanEdit(found.start() + call.end(), found.start() + call.end(), "-s ")])
            yield Problem(
                "python-convention", line, "python is run without -s", "-s keeps the user's own packages out", fix
            )


@upstream_rule("weak-checksum", scope=RECIPE, error="A file has no SHA-256, or its checksum is never verified.")
def weak_checksums(linted: LintedRecipe) -> Iterator[Problem]:
    """`missing-checksum` has the files with none, except for archives that are made from git."""
    recipe = linted.recipe
    if recipe.main.options.get("checksums") and "fetch" in recipe.main.listed("skipsteps"):
        yield _about(linted, "weak-checksum", "skipsteps", "the fetch step is skipped, and it verifies the checksums")
    for part in recipe.parts if not recipe.main.options.get("deprecated") and recipe.name != "OCaml" else ():
        for entry in part.files:
            subject = Subject("source" if isinstance(entry, Source) else "patch", entry.name)
            checksum = linted.finder.checksum(entry)
            if weak := [name for name, _ in checksums.values(checksum, entry.filename) if name != "sha256"]:
                message = f"the checksum of {entry.name} is {weak[0]}, and not SHA-256"
                yield Problem(
                    "weak-checksum", entry.line, message, "eb --inject-checksums --force replaces it", subject=subject
                )
            elif (
                checksum is None and entry.slot >= len(part.listed("checksums")) and getattr(entry, "git_config", None)
            ):
                hint = "name the archive .tar.xz, which is reproducible, and run eb --inject-checksums"
                yield Problem("weak-checksum", entry.line, f"{entry.name} has no checksum", hint, subject=subject)


@upstream_rule("no-download", scope=RECIPE, error="The recipe says neither where its sources are nor how to get them.")
def no_download(linted: LintedRecipe) -> Iterator[Problem]:
    recipe, parameters = linted.recipe, linted.document.parameters
    if parameters.get("easyblock") in _NEED_NO_SOURCE or recipe.name in _NEED_NO_SOURCE:
        return
    specs = [*recipe.main.listed("sources"), *recipe.main.listed("data_sources"), parameters.get("sources")]
    specs += (part.written[2] for part in recipe.parts[1:] if len(part.written) > 2)
    if not (
        any(map(parameters.get, ("download_instructions", "crates", "channels")))
        or parameters.get("source_urls", recipe.main.easyblock.source_urls)
        or any(isinstance(spec, dict) and ("source_urls" in spec or "git_config" in spec) for spec in specs)
    ):
        yield _about(
            linted, "no-download", "sources", "it has no `source_urls`", "add them, or `download_instructions`"
        )


@upstream_rule("missing-sanity-paths", scope=RECIPE, error="A generic easyblock is given no `sanity_check_paths`.")
def missing_sanity_paths(linted: LintedRecipe) -> Iterator[Problem]:
    parameters = linted.document.parameters
    easyblock = parameters.get("easyblock")
    if not isinstance(easyblock, str) or easyblock.startswith("EB_") or easyblock in _CHECK_THEMSELVES:
        return
    by_components = parameters.get("sanity_check_components") or parameters.get("sanity_check_all_components")
    if not (
        parameters.get("sanity_check_paths")
        or (easyblock == "Bundle" and (by_components or linted.recipe.name in _BUNDLES_OF_DEPENDENCIES))
    ):
        message, hint = f"the {easyblock} easyblock does not know what to expect", "add `sanity_check_paths`"
        yield _about(linted, "missing-sanity-paths", "easyblock", message, hint)


@upstream_rule("duplicate-extension", scope=RECIPE, error="An extension is listed twice.")
def duplicate_extensions(linted: LintedRecipe) -> Iterator[Problem]:
    items, first = linted.document.parameters.get("exts_list") or [], dict[str, int]()
    for at, item in enumerate(items):
        name = item if isinstance(item, str) else item[0]
        if first.setdefault(name, at) != at:
            line, before = (linted.document.line_of(items, index, 1) for index in (at, first[name]))
            message = f"{name} is in `exts_list` already, on line {before}"
            yield Problem("duplicate-extension", line, message, "keep one of them", subject=Subject("extension", name))


@upstream_rule(
    "banned-software", scope=RECIPE, error="The recipe is for, or depends on, something that upstream refuses."
)
def banned_software(linted: LintedRecipe) -> Iterator[Problem]:
    recipe = linted.recipe
    if recipe.name == "XZ" and recipe.version in ("5.6.0", "5.6.1"):
        yield _about(
            linted,
            "banned-software",
            "version",
            f"XZ {recipe.version} has a backdoor (CVE-2024-3094)",
            "take another version",
        )
    for dependency in recipe.dependencies:
        if dependency.name == "HDF5" and re.match(r"1\.\d*[13579](\.|$)", dependency.version):
            message, hint = f"{dependency} is a development release", "take one with an even minor version"
            yield Problem("banned-software", dependency.line, message, hint, subject=Subject("dependency", "HDF5"))
    name, version = recipe.toolchain
    since = "10.3" if name in ("GCC", "GCCcore") else "2021" if name in ("foss", "gompi", "iimpi", "intel") else None
    packages = linted.document.parameters.get("osdependencies")
    if (
        since
        and version_key(version) >= version_key(since)
        and (found := re.search(r"[\w-]{0,40}(libssl|openssl)[\w-]*", str(packages)))
    ):
        message = f"OpenSSL comes from the system's package {shown(found[0])}"
        yield _about(linted, "banned-software", "osdependencies", message, "depend on EasyBuild's OpenSSL instead")
