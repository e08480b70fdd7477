"""What eb itself refuses once it has read a recipe: names that it does not know, and templates that cannot resolve."""

import contextlib
import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.lint.finding import Problem, Subject, shown
from ebmend.lint.registry import rule
from ebmend.lint.rules.parameters import is_misspelled_option
from ebmend.lint.scopes import RECIPE, LintedRecipe
from ebmend.recipe.model import Part
from ebmend.wording import did_you_mean

# Both patterns start with a plain character, for which the search is many times as fast.
_TEMPLATE = re.compile(r"%(?<!%%)(?:%%)*\((\w++)\)s")
_PLACEHOLDER = re.compile(r"\{(?<![$%{\\]\{)([A-Za-z_]\w+)\}")
_OF_AN_EXTENSION = {"ext_name", "ext_version", "ext_src", "src"}
_NOT_FOR_EXTENSIONS = ("dependencies", "builddependencies", "hiddendependencies", "toolchain", "toolchainopts")


def _is_included(patterns: Sequence[str], name: str) -> bool:
    """Whether files that eb is told to include name it. The vocabulary lacks those of a build's own options."""
    with contextlib.suppress(EbmendError):
        files = (
            fs.read_bounded(Path(path), fs.MIB, "Python file") for pattern in patterns for path in glob.glob(pattern)
        )
        return any(re.search(rb"\b%s\b" % re.escape(name.encode(errors="replace")), data) for data in files)
    return False


@rule("unknown-easyblock", scope=RECIPE, error="The easyblock is not installed, or the software has none of its own.")
def unknown_easyblocks(linted: LintedRecipe) -> Iterator[Problem]:
    """An extension that names none takes the default class, so only one that is named can be unknown."""
    known, document = linted.vocabulary.easyblocks, linted.document
    for part in linted.recipe.parts:
        named, name = part.options.get("easyblock"), part.easyblock.name
        if part.easyblock.bases or (part.kind != "main" and not named):
            continue
        if not _is_included(linted.eb_info.site.included_easyblocks, name):
            line = part.line if part.name else document.line_of_parameter("easyblock" if named else "name")
            if named:
                message = f"EasyBuild {linted.eb_info.site.version} has no easyblock {name}"
                hint = did_you_mean(name, known) or "give your own to eb with --include-easyblocks"
            else:
                message = f"no easyblock is named, and EasyBuild {linted.eb_info.site.version} has no {name}"
                hint = "name a generic one, such as easyblock = 'ConfigureMake'"
            yield Problem("unknown-easyblock", line, message, hint, subject=Subject("parameter", "easyblock"))
    for parameter in ("exts_defaultclass", "default_easyblock"):
        name = document.parameters.get(parameter) or ""
        is_unknown = name and isinstance(name, str) and name not in known
        if is_unknown and not _is_included(linted.eb_info.site.included_easyblocks, name):
            line, message = (
                document.line_of_parameter(parameter),
                f"`{parameter}` is {shown(name)}, which is no easyblock",
            )
            yield Problem(
                "unknown-easyblock", line, message, did_you_mean(name, known), subject=Subject("parameter", parameter)
            )


@rule("unknown-toolchain", scope=RECIPE, error="EasyBuild has no toolchain of that name.")
def unknown_toolchain(linted: LintedRecipe) -> Iterator[Problem]:
    name, known = linted.recipe.toolchain.name, linted.vocabulary.toolchains
    if name not in known and not _is_included(linted.eb_info.site.included_toolchains, name):
        hint = "write toolchain = SYSTEM" if name == "dummy" else did_you_mean(name, known)
        line, message = linted.document.line_of_parameter("toolchain"), f"EasyBuild has no toolchain {shown(name)}"
        yield Problem(
            "unknown-toolchain", line, message, hint or "see `eb --list-toolchains`", subject=Subject("toolchain", name)
        )


@rule("unknown-moduleclass", scope=RECIPE, error="The module class is neither EasyBuild's nor the site's.")
def unknown_moduleclass(linted: LintedRecipe) -> Iterator[Problem]:
    name, known = linted.recipe.main.text("moduleclass"), linted.eb_info.site.module_classes
    if name and name not in known:
        hint = did_you_mean(name, known) or "see `eb --show-default-moduleclasses`"
        line, subject = linted.document.line_of_parameter("moduleclass"), Subject("parameter", "moduleclass")
        yield Problem("unknown-moduleclass", line, f"there is no module class {shown(name)}", hint, subject=subject)


@rule(
    "malformed-sanity-paths",
    scope=RECIPE,
    error="`sanity_check_paths` lacks `files` or `dirs`, or names nothing.",
    upstream=True,
)
def sanity_paths(linted: LintedRecipe) -> Iterator[Problem]:
    """With `enhance_sanity_check`, eb fills in from the easyblock's own paths. Upstream's tests make no exception."""
    for part in linted.recipe.parts:
        paths = part.options.get("sanity_check_paths")
        if not (paths and isinstance(paths, dict)):
            continue
        line = part.line if part.name else linted.document.line_of_parameter("sanity_check_paths")
        if absent := [key for key in ("files", "dirs") if key not in paths]:
            message, hint = f"`sanity_check_paths` has no {absent[0]!r}", f"add {absent[0]!r}: []"
        elif not paths["files"] and not paths["dirs"]:
            message, hint = "`sanity_check_paths` names no file and no folder", "name something that the build installs"
        else:
            continue
        problem = Problem(
            "malformed-sanity-paths", line, message, hint, subject=Subject("parameter", "sanity_check_paths")
        )
        if not part.options.get("enhance_sanity_check"):
            yield problem
        elif not part.name:
            yield problem._replace(severity="warning")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple | set):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)


def _parameters(linted: LintedRecipe, patterns: Iterable[str]) -> Iterator[tuple[str, str, int]]:
    """Each text in a parameter that has one of these in it, with the parameter and the line."""
    document, patterns = linted.document, list(patterns)
    for name, value in document.parameters.items():
        if not name.startswith(("local_", "_")) and len(name) > 1:
            for text in _texts(value):
                if any(pattern in text for pattern in patterns):
                    yield name, text, document.evaluation.lines.get(id(text)) or document.line_of_parameter(name)


@rule("unresolved-template", scope=RECIPE, error="A `%(name)s` template is unknown, or its software is no dependency.")
def unresolved_templates(linted: LintedRecipe) -> Iterator[Problem]:
    """Some are filled in only during the build, by eb or by an easyblock. Those count as known."""
    recipe, vocabulary = linted.recipe, linted.vocabulary
    values, aliases = recipe.main.templates.values, vocabulary.template_aliases
    written = {aliases.get(name, name): name for name in _TEMPLATE.findall(linted.document.text.text)}
    doubtful = {
        name: as_is for name, as_is in written.items() if name not in values and name not in vocabulary.late_templates
    }
    if not doubtful or recipe.main.easyblock.parameters is None:  # an unknown easyblock may have its own
        return
    of_software = {
        f"{prefix}{ending}": software
        for software, prefix in reversed(vocabulary.version_templates.items())
        for ending in ("ver", "shortver", "majver", "minver")
    }
    listed = recipe.main.options.get("multi_deps")
    # The toolchain or an external module may bring the software.
    elsewhere = {*(listed if isinstance(listed, dict) else ()), recipe.name}
    elsewhere |= {"CUDA"} if re.search("cuda|nv|c$", recipe.toolchain.name.lower().removeprefix("gcc")) else set()
    elsewhere |= set(of_software.values()) if "EXTERNAL_MODULE" in linted.document.text.text else set()
    said = set()
    for parameter, text, line in _parameters(linted, (f"%({name})s" for name in doubtful.values())):
        for found in (aliases.get(found, found) for found in _TEMPLATE.findall(text)):
            software, is_of_part = of_software.get(found), parameter.startswith(("exts_", "components", "default_comp"))
            if found not in doubtful or software in elsewhere or (parameter, found) in said:
                continue
            if is_of_part and (found in _OF_AN_EXTENSION or found.startswith("version_")):
                continue
            if parameter == "versionsuffix" and software == "CUDA":  # `cuda-mismatch` says it better
                continue
            said.add((parameter, found))
            if software:
                reason, hint = f"as {software} is not a dependency", f"add {software} to the dependencies"
            elif found.startswith("version_"):
                reason, hint = f"as the version {recipe.version} has no such part", None
            else:
                reason, hint = (
                    "as there is no such template",
                    did_you_mean(found, {*values, *vocabulary.late_templates}),
                )
            message = f"%({doubtful[found]})s in `{parameter}` cannot be resolved, {reason}"
            yield Problem("unresolved-template", line, message, hint, subject=Subject("parameter", parameter))


@rule(
    "missing-f-prefix", scope=RECIPE, warning="A string has a `{name}` of the recipe, and no `f` before it.", fixes=True
)
def missing_f_prefix(linted: LintedRecipe) -> Iterator[Problem]:
    """A string that was formatted no longer has the braces, so only the values are looked at."""
    document, constants = linted.document, linted.vocabulary.constants
    names = [
        name
        for name in _PLACEHOLDER.findall(document.text.text)
        if name in document.evaluation.values or name in constants
    ]
    for parameter, text, line in _parameters(linted, {f"{{{name}}}" for name in names}) if names else ():
        if not (found := [name for name in _PLACEHOLDER.findall(text) if name in names]):
            continue
        nodes, fix = linted.literals.get(text, []), None
        if len(nodes) == 1 and text.count("{") == text.count("}") == len(found):
            start, end = linted.spans.of(nodes[0])
            if linted.spans.text(start + 1, end - 1) == text:
                fix = linted.fix([linted.spans.replace(nodes[0], "f" + linted.spans.text(start, end))])
        message = f"{{{found[0]}}} in `{parameter}` stays as it is, since the string has no f before it"
        yield Problem("missing-f-prefix", line, message, None, fix, subject=Subject("parameter", parameter))


@rule("ignored-option", scope=RECIPE, warning="An extension has an option that eb does not use for it.")
def ignored_options(linted: LintedRecipe) -> Iterator[Problem]:
    """An option that is all but the name of another is left to `unknown-parameter`, which suggests that name."""
    main, vocabulary = linted.recipe.main, linted.vocabulary
    if main.easyblock.parameters is None:
        return
    for part in linted.recipe.parts:
        own = part.written[2] if part.kind == "extension" and len(part.written) > 2 else ()
        for key in own:
            name = vocabulary.parameter_aliases.get(key, key)
            if name in _NOT_FOR_EXTENSIONS:
                reason, hint = "it counts only for the whole recipe", f"move it into the recipe's `{name}`"
            elif (
                name in vocabulary.parameters
                or name in vocabulary.undeclared_options
                or name in main.easyblock.parameters
            ):
                continue
            elif (reader := _class_of(part, linted)) and name not in (
                vocabulary.easyblock(reader, "").parameters or ()
            ):
                if is_misspelled_option(linted, name):
                    continue
                reason, hint = (
                    f"the {reader} easyblock has no such option",
                    "remove it, or see `eb -a -e " + reader + "`",
                )
            else:
                continue
            line, message = (
                linted.document.line_of(own, key, part.line),
                f"eb ignores {shown(key)} of {part.name}, as {reason}",
            )
            yield Problem("ignored-option", line, message, hint, subject=Subject("extension", part.name or ""))


def _class_of(extension: Part, linted: LintedRecipe) -> str | None:
    """The easyblock that installs an extension. None if it is not known, or its options are not."""
    main = linted.recipe.main
    implied = next((f"{kind}Package" for kind in ("Python", "Julia") if f"{kind}Bundle" in main.easyblock.bases), None)
    found = extension.easyblock
    if not found.bases:
        found = linted.vocabulary.easyblock(
            extension.options.get("easyblock") or main.text("exts_defaultclass") or implied or "?", ""
        )
    return found.name if found.parameters is not None else None
