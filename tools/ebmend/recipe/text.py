"""A recipe's text: decoded however it was saved, and parsed."""

import ast
import codecs
import warnings
from pathlib import Path
from typing import NamedTuple

from ebmend.errors import RecipeError

_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))


class RecipeText(NamedTuple):
    text: str
    """With its own line endings, but no byte order mark."""
    encoding: str
    mark: bytes

    @classmethod
    def decode(cls, data: bytes) -> "RecipeText":
        mark, encoding = next((pair for pair in _MARKS if data.startswith(pair[0])), (b"", "utf-8"))
        try:
            return cls(data[len(mark) :].decode(encoding), encoding, mark)
        except UnicodeDecodeError:
            return cls(data[len(mark) :].decode("latin-1"), "latin-1", mark)

    def encode(self, text: str, path: Path) -> bytes:
        """Other text, saved the way this was."""
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise RecipeError(
                path, 1, f"the new text cannot be saved as {self.encoding}", "save it as UTF-8"
            ) from error

    def parse(self, path: Path) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # recipes are full of '\s' in sed commands
                return ast.parse(self.text)
        except (SyntaxError, ValueError) as error:
            if path.suffix != ".eb":
                raise RecipeError(path, 1, "not a recipe", "name a .eb file, or a folder with some") from error
            if isinstance(error, SyntaxError) and "\0" not in self.text:
                reason = f"not valid Python: {error.msg}"
                raise RecipeError(path, error.lineno or 1, reason, "correct the line") from error
            raise RecipeError(path, 1, "not a text file", "save it as UTF-8") from error
        except (RecursionError, MemoryError) as error:
            raise RecipeError(path, 1, "an expression is nested too deeply", "split it up") from error
