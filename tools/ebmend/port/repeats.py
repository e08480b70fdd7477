"""Whether an insertion would repeat lines that upstream has added to the same function."""

import re

from ebmend.port.advice import quoted
from ebmend.port.changes import ChangeOutcome, LineChange
from ebmend.port.document import FileVersion
from ebmend.port.tokens import code, is_distinctive, line_key
from ebmend.port.window import Window

_FEWEST_OUTSIDE = 3  # lines, where no function bounds the search
_STATEMENT = re.compile(r"(?=.*[=(]).*\w{3}")


def repeated_insertion(window: Window, patched: FileVersion) -> ChangeOutcome | None:
    """Return `upstream` if the function has gained most of the lines. `patched` is the old file with all of the patch.

    Lines that the old function has too, such as its clean-up after an error, are no evidence. The others count only if
    the new function has them as often as the patch wants them.
    """
    change, old, new = window.change, window.old, window.new
    if change.removed or change.decorates:
        return None
    name = new_name = _function(change)
    if name and not new.lines_of(name):
        new_name = new.heading(min(window.new_start + 1, len(new.lines)))
    if (name and not new_name) or (old.python and not name):
        return None
    before, wanted, now = old.lines_of(name), patched.lines_of(name), new.lines_of(new_name)
    lines = _telling_lines(change)
    lacking = {key: line for key, line in lines.items() if len(now.get(key, ())) < len(wanted.get(key, [0]))}
    own = [key for key in lines if key not in before]
    gained = [key for key in own if key not in lacking]
    if len(gained) * 2 <= len(own) or (not name and len(gained) < _FEWEST_OUTSIDE):
        return None
    at = min((now[key] for key in gained), key=len)[0]
    place = f"to {new_name} at line {at + 1}" if name else f"at line {at + 1}"
    if lacking:
        detail = f"upstream has added much the same {place}, without {quoted(next(iter(lacking.values())))}"
    else:
        detail = f"upstream has added the same lines {place}"
    return ChangeOutcome("upstream", f"{detail}; does that do the same?", LineChange(new, at, at + 1, []), guess=True)


def _function(change: LineChange) -> str:
    """The name of the function into which it inserts, or nothing."""
    if not change.file.python:
        return change.file.heading(change.start)
    scope = change.scope
    return scope.name if scope and not change.file.lines[scope.head].lstrip().startswith("class ") else ""


def _telling_lines(change: LineChange) -> dict[str, str]:
    """The added lines that do something, by their keys. A comment would be no sign that upstream has the code."""
    python = change.file.python
    text = "".join(change.added)
    bare = text if python else re.sub(r"/\*.*?(\*/|\Z)", lambda found: "\n" * found[0].count("\n"), text, flags=re.S)
    pairs = zip(change.added, ("".join(code([line], python)) for line in bare.split("\n")), strict=False)
    return {line_key(line): line for line, said in pairs if is_distinctive(said) or _STATEMENT.match(said)}
