"""A recipe's text: decoded however it was saved, and parsed."""

import ast
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from ebmend import texts
from ebmend.errors import RecipeError
from ebmend.recipe.limits import LONGEST_F_STRING, MOST_TOKENS

COMMENT_OR_STRING = r"""#[^\r\n]*|([a-zA-Z]{0,2})('''|\"\"\"|'|")((?>(?:[^\\'"]++|(?!\2)[^\\]|\\.?)*))(?:\2|\Z)"""
"""A pattern, for use with re.S. Its groups are a string's prefix, its quotes and what is between them."""
_F_PREFIX = r"""['"](?:(?<=\W[fF].)|(?<=\W[fF][rR].)|(?<=\W[rR][fF].))"""


class RecipeSyntaxError(RecipeError):
    """A recipe that is not valid Python, so that eb cannot read it either."""


class RecipeText(NamedTuple):
    """The text of a recipe, and how it was saved."""

    text: str
    """With its own line endings, but no byte order mark."""
    encoding: str
    mark: bytes

    @classmethod
    def decode(cls, data: bytes) -> "RecipeText":
        """Decode a file, whether it is UTF-8, UTF-16 or Latin-1."""
        return cls(*texts.decode(data))

    @property
    def refusal(self) -> str | None:
        """Why eb cannot read the file, if it cannot. It knows only UTF-8, whatever a `coding` comment says."""
        if self.encoding == "latin-1":
            return "it is not UTF-8 (ebmend reads it as Latin-1), so eb crashes on it"
        if self.encoding != "utf-8":
            return "it is saved as UTF-16, so eb crashes on it"
        return "it starts with a byte order mark, which eb refuses" if self.mark else None

    def line_of_first_fault(self) -> int:
        """Where a file that was read as Latin-1 stops being UTF-8."""
        data = self.text.encode("latin-1")
        return data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1

    def encode(self, text: str, path: Path) -> bytes:
        """Other text, saved the way this was."""
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise RecipeError(
                path, 1, f"the new text cannot be saved as {self.encoding}", "save it as UTF-8"
            ) from error

    def parse(self, path: Path) -> ast.Module:
        """The syntax tree. `path` is for messages."""
        if len(self.text) > MOST_TOKENS or (
            len(self.text) > LONGEST_F_STRING and re.search(_F_PREFIX, "\n" + self.text)
        ):
            _require_modest(self.text, path)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # recipes are full of '\s' in sed commands
                return ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            if path.suffix != ".eb":
                raise RecipeError(path, 1, "not a recipe", "name a .eb file, or a folder with some") from error
            if isinstance(error, SyntaxError) and "\0" not in self.text:
                reason = f"not valid Python: {error.msg}"
                raise RecipeSyntaxError(path, error.lineno or 1, reason, "correct the line") from error
            raise RecipeError(path, 1, "not a text file", "save it as UTF-8") from error
        except (RecursionError, MemoryError) as error:
            raise RecipeError(path, 1, "an expression is nested too deeply", "split it up") from error


def _require_modest(text: str, path: Path) -> None:
    """Python's parser cannot be stopped once it runs, so what would cost it much is refused before."""
    count = 0
    for token in re.finditer(COMMENT_OR_STRING + r"|\w+|\S|[\r\n]", text, re.S):
        is_formatted = "f" in (token[1] or "").lower()
        count += len(token[0]) if is_formatted else 1
        if is_formatted and len(token[0]) > LONGEST_F_STRING:
            reason = f"an f-string is longer than the limit of {LONGEST_F_STRING:,} characters"
        elif count > MOST_TOKENS:
            reason = f"the recipe has more than the limit of {MOST_TOKENS:,} names, values and signs"
        else:
            continue
        raise RecipeError(path, text.count("\n", 0, token.start()) + 1, reason, "split it up")
