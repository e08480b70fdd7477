"""Write the patch for a standard header that a file uses and does not include."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ebmend.mend.edits.model import Failure, NoEditError, RecipeEdit
from ebmend.mend.edits.places import place_in
from ebmend.patch.level import guess_level
from ebmend.patch.parse import parse_patch
from ebmend.patch.write import diff_file
from ebmend.patchgen.engine import git_author
from ebmend.patchgen.header import one_line
from ebmend.recipe.search import FileFinder
from ebmend.series.membership import EditSession, PatchPosition, find_part
from ebmend.series.patch_store import PatchStore, numbered, safe_name
from ebmend.series.source_tree import SourceTree
from ebmend.wording import some_of

_COMMENT = re.compile(rb"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DIRECTIVE = re.compile(rb"\s*#\s*(\w+)\s*(\w*)")


def include_edits(path: Path, sources: SourceTree, failures: Sequence[Failure]) -> Iterator[RecipeEdit]:
    """One patch for the failures, which all lack one header in one part."""
    includes = [failure.diagnosis.include for failure in failures if failure.diagnosis and failure.diagnosis.include]
    header, part = includes[0].header, failures[0].cause.part
    files, mended = dict[str, bytes](), list[Failure]()
    for failure in failures:
        if (place := place_in(sources, failure.cause)) and (new := with_include(sources.read(place.path), header)):
            files[place.path] = new
            mended.append(failure)
    if not files:
        raise NoEditError(f"{includes[0].file} includes <{header}> already, or is not one file of the sources")
    reason = f"Include <{header}>, which declares {some_of(sorted({one.identifier for one in includes}))}"
    author = one_line(git_author(path.absolute().parent))
    data = (f"{reason}.\n" + f"Author: {author}\n" * bool(author) + "\n").encode()
    data += b"".join(diff_file(file, sources.read(file), new) for file, new in sorted(files.items()))
    guess = guess_level(parse_patch(data), sources.tree, sources.folder)
    position = PatchPosition(part, None if guess and guess.level == 1 else 1)
    stem = safe_name(f"{sources.name}-{sources.version}_include-{header.removesuffix('.h')}")
    yield RecipeEdit(
        "add-include",
        f"patch {some_of(sorted(files))} to include <{header}>",
        reason,
        tuple(failure.cause for failure in mended),
        frozenset(symptom for failure in mended for symptom in failure.symptoms),
        functools.partial(add_patch, path, stem, data, position),
    )


def add_patch(path: Path, stem: str, data: bytes, position: PatchPosition, session: EditSession) -> None:
    """Add a patch to the recipe, under the first name that hides no other patch."""
    recipe = session.read(path)
    finder = FileFinder(recipe, session.eb_info.site, session.settings)
    store = PatchStore(finder, session.changes, find_part(recipe, position.part))
    session.add(path, next(name for name in numbered(stem) if store.is_free(name, data)), data, position)


def with_include(data: bytes, header: str) -> bytes | None:
    """The file with the header after the includes that it opens with, or else before its code. None if it is there.

    The place is outside every `#if` but the file's include guard, and after a `config.h` or a `#define _GNU_SOURCE`.
    """
    bom = b"\xef\xbb\xbf" * data.startswith(b"\xef\xbb\xbf")
    lines = data[len(bom) :].splitlines(keepends=True)
    code = _COMMENT.sub(lambda found: re.sub(rb"[^\r\n]", b"\0", found[0]), b"".join(lines)).splitlines()
    at, depth, guard, is_continued = 0, 0, b"", False
    for number, marked in enumerate(code):
        line = marked.replace(b"\0", b" ")
        directive, was_continued, is_continued = _DIRECTIVE.match(line), is_continued, line.endswith(b"\\")
        if line.strip() and not directive and not was_continued:
            break
        if directive and directive[1].startswith(b"if"):
            depth, guard = depth + 1, directive[2] if directive[1] == b"ifndef" and not guard else b"-"
        elif directive and directive[1] == b"endif":
            depth -= 1
        elif directive and directive.groups() == (b"define", guard) and depth == 1 and line.split()[-1] == guard:
            is_guard = b"endif" not in b"".join(code[number + 1 : number + 2])
            depth, guard = 0 if is_guard else 1, b"-"
        elif directive and depth == 0 and re.search(rb"include\s*<%s>" % re.escape(header.encode()), line):
            return None
        is_in_comment = b"\0" in marked and lines[number].rfind(b"/*") > lines[number].rfind(b"*/")
        if depth == 0 and (directive or was_continued) and not is_continued and not is_in_comment:
            at = number + 1
        elif not at and not line.strip() and lines[number].rstrip().endswith(b"*/"):
            at = number + 1  # below the licence
    newline = b"\r\n" if lines and lines[0].endswith(b"\r\n") else b"\n"
    return bom + b"".join([*lines[:at], b"#include <%s>" % header.encode() + newline, *lines[at:]])
