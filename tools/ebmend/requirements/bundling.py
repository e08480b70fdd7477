"""Turn the recipe of a single Python package into a bundle, so that it can have other packages as extensions."""

import io
import itertools
import re
import tokenize
from typing import NamedTuple

from ebmend.collection.artifacts import package_key
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.recipe.checksums import sha256_of
from ebmend.recipe.editor import RecipeEditor, parameters_in
from ebmend.recipe.model import Part, Recipe, Source
from ebmend.requirements.model import BUNDLE_FOR
from ebmend.sources.pypi import PackageFile

_MOVED = "patches preinstallopts installopts use_pip_extras testinstall pretestopts runtest testopts"
"""A bundle would hand these to every extension."""
_REWRITTEN = "sources source_urls checksums options"
_OPTION_FOR = {"options": "modulename", "sources": "source_tmpl"}
_STAYING = (
    "easyblock name version versionsuffix homepage description citing docurls software_license software_license_urls "
    "toolchain toolchainopts builddependencies dependencies crates fix_python_shebang_for "
    "sanity_check_paths sanity_check_commands sanity_pip_check modextravars modextrapaths moduleclass"
)
_DEFAULTS = (("use_pip", True), ("download_dep_fail", True))
"""Older recipes write these out. They mean the same in a bundle."""
_WIDTH = 120
_ON_FOLDERS = ("%(builddir)s", "%(start_dir)s", "../")


class _Comment(NamedTuple):
    line: int
    text: str


def as_bundle(recipe: Recipe, vocabulary: RecipeVocabulary) -> Recipe:
    """The recipe with its software as the only extension. Raises `EbmendError` if that might change the build."""
    bundle = _bundled(recipe, vocabulary, [])
    kept = {comment.text for comment in _comments_in(bundle)}
    lost = [comment for comment in _comments_in(recipe) if comment.text not in kept]
    return _bundled(recipe, vocabulary, lost) if lost else bundle


def _comments_in(recipe: Recipe) -> list[_Comment]:
    tokens = tokenize.generate_tokens(io.StringIO(recipe.document.text.text, newline=None).readline)
    return [_Comment(token.start[0], token.string.rstrip()) for token in tokens if token.type == tokenize.COMMENT]


def _bundled(recipe: Recipe, vocabulary: RecipeVocabulary, inner: list[_Comment]) -> Recipe:
    """`inner` are comments within the statements that go. One that names a file becomes the key of its checksum."""
    main, editor = recipe.main, RecipeEditor(recipe, vocabulary)
    parameters = parameters_in(recipe.document.parameters)
    source, name = _source_and_name(recipe)
    for key, value in parameters.items():
        if key not in f"{_MOVED} {_REWRITTEN} {_STAYING}".split() and (key, value) not in _DEFAULTS:
            raise EbmendError(f"`{key}` may mean something else in a bundle")
        if key != "description" and any(word in str(value) for word in _ON_FOLDERS):
            raise EbmendError(f"`{key}` names a build folder, and a bundle has other ones")
    moved = [key for key in parameters if key in _MOVED.split()]
    options = _naming_options(recipe, source, name) | {key: _written(editor, key) for key in moved}
    summed = [file for file in (source, *main.patches) if file.checksum is not None]
    named = {f"# {file.name}" for file in summed if isinstance(file.checksum, str)} & {
        comment.text for comment in inner
    }
    if checksums := [{file.name: file.checksum} if f"# {file.name}" in named else file.checksum for file in summed]:
        options["checksums"] = _listed(checksums)
    comments = {key: _comments_above(recipe, key) for key in (*moved, *_REWRITTEN.split()) if key in parameters}
    if main.listed("crates") and "checksums" in comments:
        comments["checksums"] = []  # that list stays
    written = _with_comments(options, comments, [comment for comment in inner if comment.text not in named], recipe)
    lines = "".join(f"        {line}\n" for line in written)
    lines = lines.replace("\r\n", "\n")  # the editor gives new lines the recipe's own ending
    entry = f"({'name' if name == recipe.name else repr(name)}, version, {{\n{lines}    }})"
    # It goes below all that it takes over, as their values may use variables.
    above = sorted([*moved, "dependencies"], key=recipe.document.line_of_parameter, reverse=True)
    attempts = editor.new_statements(f"\nexts_list = [\n    {entry},\n]", above)
    by_hand = "make it a bundle by hand"
    text = editor.verified(attempts, lambda _, new: len(new.parts) == 2, "`exts_list` has no place", by_hand)
    removed: list[tuple[str] | tuple[str, int]] = [(key,) for key in (*moved, *_REWRITTEN.split()) if key in parameters]
    if main.listed("crates") and ("checksums",) in removed:
        removed.remove(("checksums",))
        removed += [("checksums", file.slot) for file in reversed(summed)]
    for path in removed:
        editor = RecipeEditor(editor.reading(text), vocabulary)
        text = editor.remove(path)
    for block in ("\n".join(block) for block in comments.values() if block):
        text = text.replace(f"\n{block}\n", "\n", 1)
    editor = RecipeEditor(without_blank_runs(editor, text), vocabulary)
    bundle = editor.reading(editor.set_values({("easyblock",): BUNDLE_FOR[main.easyblock.name]}))
    if _build_of(bundle.parts[1], moved) != _build_of(main, moved):
        raise EbmendError("its files or commands would be other ones as an extension")
    return bundle


def without_blank_runs(editor: RecipeEditor, text: str) -> Recipe:
    """Read a text from which statements were removed. Its blank lines are made single, unless a value has them."""
    recipe, tidy = editor.reading(text), editor.reading(re.sub(r"(\r?\n)(?:\r?\n){2,}", r"\1\1", text))
    return tidy if tidy.document.parameters == recipe.document.parameters else recipe


def _with_comments(
    options: dict[str, str], above: dict[str, list[str]], inner: list[_Comment], recipe: Recipe
) -> list[str]:
    """The lines of the extension's options. Each comment stands above the option that its parameter has become."""
    starts = {recipe.document.line_of_parameter(parameter): parameter for parameter in above}
    owned = [(parameter, text) for parameter, block in above.items() for text in block]
    owned += ((starts.get(max((at for at in starts if at <= line), default=0), ""), text) for line, text in inner)
    placed = [(_OPTION_FOR.get(parameter, parameter), text) for parameter, text in owned]
    lines = [text for option, text in placed if option not in options]
    for key, value in options.items():
        lines += [*(text for option, text in placed if option == key), f"{key!r}: {value},"]
    return lines


def _source_and_name(recipe: Recipe) -> tuple[Source, str]:
    """Its one source, and the name that pip knows it by."""
    sources = [source for source in recipe.main.sources if not source.is_crate]
    if recipe.main.easyblock.name not in BUNDLE_FOR or len(recipe.parts) > 1:
        raise EbmendError(f"{recipe.main.easyblock.name} has no bundle that surely does its work here")
    package = PackageFile.at(sources[0].urls[0]) if len(sources) == 1 and sources[0].urls else None
    if not package or package.filename != sources[0].name or sources[0].extract_cmd:
        raise EbmendError("its source is not simply one file from pip's index")
    return sources[0], recipe.name if package_key(package.project) == package_key(recipe.name) else package.project


def _naming_options(recipe: Recipe, source: Source, name: str) -> dict[str, str]:
    """The code for `modulename` and `source_tmpl`, where an extension's defaults will not do."""
    given, options = recipe.main.options.get("options", {}), {}
    if not isinstance(given, dict) or set(given) - {"modulename"}:
        raise EbmendError("`options` has more than a `modulename`")
    module = given.get("modulename", recipe.name.lower().replace("-", "_"))
    module = recipe.main.templates.text(module) if isinstance(module, str) else module
    if module != name.lower().replace("-", "_"):
        options["modulename"] = repr(module)
    if source.name != f"{name}-{recipe.version}.tar.gz":
        options["source_tmpl"] = repr(source.name.replace(f"-{recipe.version}", "-%(version)s"))
    return options


def _written(editor: RecipeEditor, parameter: str) -> str:
    """The code of a parameter's value, indented for an extension."""
    if len(editor.expressions(parameter)) != 1:
        raise EbmendError(f"`{parameter}` is set in several steps")
    return editor.source_of((parameter,)).replace("\n", "\n        ")


def _comments_above(recipe: Recipe, parameter: str) -> list[str]:
    above = recipe.document.text.text.split("\n")[: recipe.document.line_of_parameter(parameter) - 1]
    return [*itertools.takewhile(lambda line: line.startswith("#"), reversed(above))][::-1]


def _listed(checksums: list[object]) -> str:
    """The code for an extension's `checksums`, within the width of a line."""
    if len(f"        'checksums': {checksums},") <= _WIDTH:
        return repr(checksums)
    lines = (f"            {checksum!r}," for checksum in checksums)
    broken = (line if len(line) <= _WIDTH else line.replace("': ", "':\n             ", 1) for line in lines)
    return "\n".join(["[", *broken, "        ]"])


def _build_of(part: Part, options: list[str]) -> list[object]:
    """Its own files with their checksums, and these options."""
    files = [file for file in part.files if not (isinstance(file, Source) and file.is_crate)]
    values = [part.text(option) or part.options.get(option) for option in options]
    return [*((file.name, sha256_of(file.checksum, file.name) or file.checksum) for file in files), *values]
