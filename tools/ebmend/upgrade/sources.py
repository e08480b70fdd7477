"""Get the sources of both releases, and decide which checksums the new recipe may have."""

import ast
import re
from dataclasses import replace
from pathlib import Path

from ebmend.collection.artifacts import package_key
from ebmend.eb.info import RecipeVocabulary
from ebmend.errors import EbmendError
from ebmend.net import HttpClient
from ebmend.recipe import checksums
from ebmend.recipe.editor import CannotEditError
from ebmend.recipe.model import Part, Recipe, Source
from ebmend.recipe.part_editor import PartEditor
from ebmend.recipe.read import on_other_architectures
from ebmend.series.patch_store import safe_name
from ebmend.sources import digests
from ebmend.sources.obtain import Fetcher
from ebmend.sources.pypi import PackageFile, PackageIndex
from ebmend.upgrade.model import NewSource

_STAMP = re.compile(r"[a-f]*\d[\da-f]*")  # a date, a build number or a commit


def old_release(fetcher: Fetcher, part: Part) -> Path:
    """Get the old sources, verified by the recipe's checksum."""
    found = fetcher.obtain(part, _completed(part.sources[0])[0])
    if found.path is None:
        raise EbmendError(found.failure or "", _or_else(found.hint, "give the old sources with --old-source"))
    if found.mismatch:
        message = f"{found.path} does not have the checksum that {fetcher.finder.recipe.path.name} gives"
        raise EbmendError(message, "delete it to download it again, or use it as it is with --old-source")
    return found.path


def new_release(fetcher: Fetcher, old: Part, new: Part) -> Path:
    """Get the new sources, by the old recipe's URLs with the new version."""
    source = _completed_like(old.sources[0], new.sources[0], old.version, new.version)[0]
    if not has_own_name(source, old):
        where = f"{fetcher.finder.recipe.path}:{source.line}"
        message = f"{where}: {source.name} is the same source in version {new.version}, so eb would take the old one"
        raise EbmendError(message, "use %(version)s in its name, or give the new sources with --new-source")
    found = fetcher.obtain(new, replace(source, checksum=None))
    if found.path is None:
        hint = _or_else(found.hint, "check the version, or give the new sources with --new-source")
        raise EbmendError(found.failure or "", hint)
    return found.path


def _completed(source: Source) -> list[Source]:
    """A source whose name only its easyblock can complete, as each of the files that its checksum names."""
    pieces = re.split(r"(%\(\w+\)s)", source.name)
    pattern = "".join("(.+)" if at % 2 else re.escape(piece) for at, piece in enumerate(pieces))
    found = []
    for name in source.checksum if isinstance(source.checksum, dict) and 1 < len(pieces) <= 5 else ():
        if match := re.fullmatch(pattern, str(name)[:300]):
            urls = source.urls
            for template, value in zip(pieces[1::2], match.groups(), strict=True):
                urls = tuple(url.replace(template, value) for url in urls)
            found.append(replace(source, name=name, urls=urls))
    return found or [source]


def _completed_like(old: Source, new: Source, old_version: str, new_version: str) -> list[Source]:
    """The files that a source with a template such as `%(mapped_arch)s` stands for in the new release."""
    names = (
        [str(name).replace(old_version, new_version) for name in old.checksum] if isinstance(old.checksum, dict) else []
    )
    return [replace(source, checksum=None) for source in _completed(replace(new, checksum=dict.fromkeys(names)))]


def published_name(fetcher: Fetcher, source: Source, given: Path | None) -> str | None:
    """The name under which pip's index has a source, if that is not one that eb would ask for.

    Newer releases spell a project's name in lower case and with underscores.
    """
    package = next(filter(None, map(PackageFile.at, source.urls)), None)
    if not package:
        return None

    def stem(name: str) -> str:
        return package_key(re.sub(r"\.(tar\.gz|tar\.bz2|zip)$", "", name))

    names = [given.name] if given and given.is_file() else []
    if not given and not fetcher.settings.offline:
        names = [link.filename for link in PackageIndex(HttpClient()).links(package, [])]
    names = [name for name in names if stem(name) == stem(package.filename) and safe_name(name) == name]
    asked = {url.rpartition("/")[2] for url in source.urls}
    return None if not names or asked & {*names} else min(names, key=lambda name: not name.endswith(".tar.gz"))


def with_stamp_of(editor: PartEditor, given: Path) -> Recipe | None:
    """Make the first source's name that of `given`, if they differ only in a date or number that one literal holds."""
    source, recipe = editor.part.sources[0], editor.recipe
    asked, named = (re.split(r"([-_.+])", name) for name in (source.filename, given.name))
    differing = [at for at, (one, other) in enumerate(zip(asked, named, strict=False)) if one != other]
    if len(asked) != len(named) or not differing:
        return None
    if not all(_STAMP.fullmatch(name[at]) for name in (asked, named) for at in differing):
        return None
    was, now = ("".join(name[differing[0] : differing[-1] + 1]) for name in (asked, named))
    pattern = re.compile(rf"(?<![\da-f]){re.escape(was)}(?![\da-f])")
    literals = (node for node in ast.walk(editor.document.module) if isinstance(node, ast.Constant))
    texts = ((node, editor.spans.text(*editor.spans.of(node))) for node in literals)
    attempts = ([editor.spans.replace(node, pattern.sub(now, text))] for node, text in texts if pattern.search(text))

    def identity(one: Recipe) -> list[object]:
        return [one.full_version, *((part.version, [file.name for file in part.patches]) for part in one.parts)]

    def expected(old: Recipe, new: Recipe) -> bool:
        is_named = old is not recipe or new.parts[editor.number].sources[0].filename == given.name
        return is_named and identity(old) == identity(new)

    try:
        return editor.reading(editor.verified(attempts, expected, "no one literal holds it", "edit the name"))
    except CannotEditError:
        return None


def is_named_like(source: Source, given: Path) -> bool:
    """Whether `given` has the source's name, or that of its download. A name that an easyblock completes may be any."""
    return "%(" in source.name or given.name in (source.filename, *(url.rpartition("/")[2] for url in source.urls))


def has_own_name(source: Source, old: Part) -> bool:
    """Whether it is told from the old release's: by its name, and by the commit if it is cloned."""
    return not any(
        source.name == other.name or (source.git_config and source.git_config == other.git_config)
        for other in old.sources
    )


def is_unchanged(source: Source, old: Part) -> bool:
    """Whether the old version has the very same source."""
    return any(
        (source.name, source.urls, source.git_config) == (other.name, other.urls, other.git_config)
        for other in old.sources
    )


def checksum_of(fetcher: Fetcher, old: Part, new: Part, source: Source, given: Path | None, trust: bool) -> NewSource:
    """`given` stands in for the source. It is taken for the release only under the release's name, or on trust."""
    is_named = has_own_name(source, old)
    if given and given.is_file() and trust:
        return NewSource(source.name, digests.sha256(given, fetcher.settings.cache_dir), "from --new-source, on trust")
    if not is_named or (source.name != new.sources[source.slot].name and new.version not in source.name):
        return NewSource(source.name, None, "its name or commit does not follow the version; correct that by hand")
    found = fetcher.obtain(new, replace(source, checksum=None), download=given is None)
    if found.sha256 and found.path:
        return NewSource(source.name, found.sha256, "from the file that eb uses; compare it with upstream's")
    if given and given.is_file() and given.name == source.filename:
        origin = "from --new-source, which has the release's name; compare it with upstream's"
        return NewSource(source.name, digests.sha256(given, fetcher.settings.cache_dir), origin)
    if "%(" in source.name:
        why = "only its easyblock can complete that name"
    elif given:
        why = f"{given.name} only stands in for it" + " (--trust-source says that it is the release)" * given.is_file()
    else:
        why = "eb makes it from a git checkout" if found.path else "it could not be had"
    return NewSource(source.name, None, f"{why}; add one with `eb --inject-checksums --force`")


def _or_else(hint: str | None, remedy: str) -> str:
    return f"{hint}; or {remedy}" if hint and "--source" not in hint.split() else remedy


def _elsewhere(recipe: Recipe, number: int, slot: int, vocabulary: RecipeVocabulary) -> list[Source]:
    """One source of one part, as each other architecture has it."""
    parts = (part for other in on_other_architectures(recipe, vocabulary) for part in other.parts[number : number + 1])
    return [source for part in parts for source in part.sources[slot : slot + 1]]


def files_by_architecture(
    old: Recipe, new: Recipe, number: int, slot: int, vocabulary: RecipeVocabulary
) -> list[Source]:
    """A source's new file for each architecture that the old recipe has a checksum for, this machine's first."""
    parts = old.parts[number], new.parts[number]
    before, source = (part.sources[slot] for part in parts)
    files = {file.name: file for file in _completed_like(before, source, parts[0].version, parts[1].version)}
    for was, now in zip(*(_elsewhere(recipe, number, slot, vocabulary) for recipe in (old, new)), strict=False):
        has_own = was.checksum != before.checksum or isinstance(was.checksum, dict | tuple)
        if has_own and checksums.values(was.checksum, was.filename):
            files.setdefault(now.name, now)
    # A template such as `%(arch)s` shows the other architectures only in the checksum's names.
    others = {file.filename for file in parts[0].files}
    for name in map(str, before.checksum if isinstance(before.checksum, dict) else ()):
        now_named = name.replace(parts[0].version, parts[1].version)
        if name not in others and all(file.filename != now_named for file in files.values()):
            urls = tuple(url.replace(source.filename, now_named) for url in source.urls if source.filename in url)
            files[now_named] = replace(source, name=now_named, urls=urls)
    return list(files.values())


def as_written(
    found: list[NewSource], draft: Recipe, number: int, slot: int, vocabulary: RecipeVocabulary
) -> list[NewSource]:
    """Mark the files for which another architecture's branch of the recipe still gives the old checksum."""
    others = _elsewhere(draft, number, slot, vocabulary)
    stale = {file.name: checksums.sha256_of(file.checksum, file.filename) for file in others}
    marked = found[:1]
    for name, sha256, origin in found[1:]:
        if stale.get(name, sha256) != sha256:
            sha256, origin = (
                None,
                f"its branch of the recipe still has the old one; write {sha256 or 'the new one'} there",
            )
        marked.append(NewSource(name, sha256, origin))
    return marked
