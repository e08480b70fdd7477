"""Say of a conflict what helps to decide whether the patch is still wanted."""

import keyword
import re
from collections.abc import Sequence

from ebmend.port.tokens import code, likeness
from ebmend.port.window import Window
from ebmend.wording import some_of

_LINK = re.compile(rb"https?://[\w./-]+/(?:pull|commit|merge_requests)/\w+")
_ALIKE = 50
_MOST_COMPARED = 200


def quoted(line: str) -> str:
    """A line of the sources for a note, cut short if it is long."""
    text = " ".join(line.encode("latin-1").decode(errors="replace").split())
    return f"`{text if len(text) <= 80 else text[:77] + '...'}`"


def _words(lines: Sequence[str], python: bool) -> dict[str, None]:
    """The names, numbers and strings, in order."""
    tokens = code(lines, python)
    return dict.fromkeys(key for key in tokens if len(key) > 2 and re.search(r"\w", key) and not keyword.iskeyword(key))


def about_conflict(window: Window) -> str:
    """What upstream did to the lines: whether it made the patch's point in its own way, or left the cause in place."""
    change, python = window.change, window.old.python
    removed, added, base, now = (
        _words(x, python) for x in (change.removed, change.added, window.base, window.upstream)
    )
    dropped, brought = [w for w in removed if w not in added], [w for w in added if w not in removed and w not in base]
    kept_around = _words([*window.before, *window.after], python)
    dropped = [word for word in dropped if word not in kept_around]

    def listed(words: Sequence[str]) -> str:
        return some_of([quoted(word) for word in sorted(words, key=len, reverse=True)], 3)

    subject = next((line for line in change.removed if line.strip()), "")
    edited = [line for line in window.upstream[:_MOST_COMPARED] if line not in window.base]
    closest = max(edited, key=lambda line: likeness(line, subject), default="")
    place = f"{window.new.path}:{window.new_start + 1}"
    said = (
        f"upstream made it {quoted(closest)}"
        if subject and likeness(closest, subject) >= _ALIKE
        else f"upstream rewrote it ({place})"
    )
    taken, left = [word for word in brought if word in now], [word for word in dropped if word in now]
    if taken and len(taken) * 2 >= len(brought):
        return f"{said}, and now uses {listed(taken)} as the patch does, so it may have its own fix"
    if dropped and not left:
        return f"{said}, without the {listed(dropped)} that the patch takes out, so the reason for it may be gone"
    if left:
        return f"{said}, but still has the {listed(left)} that the patch takes out, so it is probably still wanted"
    if brought:
        return f"{said}, and lacks the {listed(brought)} that the patch brings in; is the problem still there?"
    return f"{said}; is the problem still there?"


def upstream_links(header: bytes) -> list[str]:
    """Point to the pull requests and commits that a patch's description names."""
    links = [link.decode() for link in dict.fromkeys(_LINK.findall(header))]
    return (
        [f"its description names {some_of(links, 2)}; if the new version has that fix, drop the patch"] if links else []
    )
