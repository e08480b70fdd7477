"""What is wrong with a patch. This needs no parser, so that verdicts from the cache can do without one."""

from typing import NamedTuple


class PatchWarning(NamedTuple):
    """Something that is wrong with a patch."""

    message: str
    hint: str | None = None
    line: int | None = None
    """In the patch file."""
    kind: str = "problem"
