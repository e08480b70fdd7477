"""Valid recipes that eb does not read as Python would: it decodes them as UTF-8, and searches their text first."""

import re
from collections.abc import Iterator

from ebmend.lint.finding import Problem, shown
from ebmend.lint.registry import rule
from ebmend.lint.scopes import DOCUMENT, LintedRecipe

# eb's own patterns, with bounds where they would backtrack.
_SECTION = re.compile(
    r"""\n(?>(?:\[\s{0,200}+){1,20})(?:(['"]).{1,500}?\1[\s\]]{0,200}?|[^'"\s].{0,500}?\s{0,200}+)\][ \t]*+(?:#|$)""",
    re.M,
)
_BLOCK = re.compile(r"\n[ \t]*+\[[\w.-]++\][ \t]*+$", re.M)
_EASYBLOCK = re.compile(r"\n[ \t]*+easyblock[ \t]*+(?:=|: )\s*+([^#\n]*)")
_HEADER = re.compile(r"(?>(?:\s++|#.*)*)")


@rule("encoding", scope=DOCUMENT, error="The recipe is saved in a way that eb cannot read.", fixes=True)
def encoding(linted: LintedRecipe) -> Iterator[Problem]:
    text = linted.document.text
    if refusal := text.refusal:
        # Latin-1 is only a guess, so what its letters are is for a person to say.
        guessed = text.encoding == "latin-1"
        line = text.line_of_first_fault() if guessed else 1
        fix = None if guessed else text.text.encode
        yield Problem("encoding", line, refusal, "save it as UTF-8 without a byte order mark", fix)


@rule(
    "misread-by-eb",
    scope=DOCUMENT,
    error="It is valid Python, but eb drops a part, refuses it or takes another easyblock.",
)
def misread_text(linted: LintedRecipe) -> Iterator[Problem]:
    text = "\n" + linted.document.text.text.replace("\r\n", "\n").replace("\r", "\n")

    def problem(offset: int, message: str, hint: str) -> Problem:
        return Problem("misread-by-eb", text.count("\n", 0, offset + 1), message, hint)

    if found := _BLOCK.search(text):
        message = f"eb takes {found[0].strip()} for the title of a block, and drops the line"
        yield problem(found.start(), message, "join the line to the one before it")
    elif found := _SECTION.search(text):
        message = "eb takes this line in square brackets for the title of a section, and reads no further"
        yield problem(found.start(), message, "indent the line, or join it to the one before it")
    header = "shared_lib_ext" in text and _HEADER.match(text)
    if header and (offset := text.find("shared_lib_ext", header.end())) >= 0:
        message = "eb refuses a recipe that has shared_lib_ext anywhere, even in a comment or a longer name"
        yield problem(offset, message, "use SHLIB_EXT, or another word")
    meant, found = linted.document.parameters.get("easyblock"), _EASYBLOCK.search(text)
    taken = found[1].strip().strip("'\"") if found else None
    if (taken or "") != (meant or ""):
        message = f"eb takes the easyblock from the text, and gets {shown(taken)} in place of {shown(meant)}"
        hint = "write easyblock = '...' once, on a line of its own, or not at all"
        line = text.count("\n", 0, found.start(1)) if found else linted.document.line_of_parameter("easyblock")
        yield Problem("misread-by-eb", line, message, hint)
