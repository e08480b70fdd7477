"""The edits of pyproject.toml that suit a release to an old backend, and how to tell the patches that make them."""

import contextlib
import re

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.recipe.model import Part
from ebmend.recipe.search import FileFinder

LICENSE_TOPIC, CLASSIFIER_TOPIC = "old-license-syntax", "unknown-classifier"
"""These end the names of the patches."""
DESCRIPTIONS = {
    LICENSE_TOPIC: "Give the license in the form from before PEP 639, as the build backend refuses the new one.",
    CLASSIFIER_TOPIC: "Remove the classifiers that the build backend does not know yet, and so refuses.",
}
LICENSE_EDIT = r"""^([ \t]*license[ \t]*=[ \t]*)("[^"\n]*"|'[^'\n]*')""", r"\1{text = \2}"
LICENSE_FILES_EDIT = r"""^[ \t]*license-files[ \t]*=[ \t]*\[(?:"[^"\n]*"|'[^'\n]*'|#.*\n|[\s,])*\].*\n?""", ""
_NAME = rf"_({LICENSE_TOPIC}|{CLASSIFIER_TOPIC})(-\d+)?\.patch$"
_LARGEST = 20_000


def classifier_edit(classifier: str) -> tuple[str, str]:
    """The pattern and the replacement that remove a classifier."""
    item = rf"""["']{re.escape(classifier)}["'][ \t]*,?[ \t]*"""
    return rf"^[ \t]*{item}(?:#.*)?\r?\n|{item}", ""


def backend_patches_of(part: Part, finder: FileFinder) -> list[str]:
    """The names of the patches that hold nothing but what ebmend wrote. They are written anew for another release."""
    names = []
    for entry in part.patches:
        if (named := re.search(_NAME, entry.name)) and (path := finder.find(part, entry)):
            with contextlib.suppress(EbmendError, OSError):
                if _is_own(fs.read_bounded(path, _LARGEST, "patch").decode(errors="replace"), named[1]):
                    names.append(entry.name)
    return names


def _is_own(patch: str, topic: str) -> bool:
    """Whether it has the topic's description, and hunks that make the topic's edits and no other."""
    from ebmend.requirements.backends import recent_classifiers

    head = re.match(rf"{re.escape(DESCRIPTIONS[topic])}\n\n--- .*pyproject\.toml\W*\n\+\+\+ .*\n", patch)
    lines = patch[head.end() :].replace("\ufeff", "").split("\n")[:-1] if head else []
    if not lines or not all(line.startswith((" ", "-", "+", "@@", "\\")) for line in lines):
        return False
    old, new = ("".join(f"{line[1:]}\n" for line in lines if line[0] in signs) for signs in (" -", " +"))
    edits = [LICENSE_EDIT, LICENSE_FILES_EDIT]
    if topic == CLASSIFIER_TOPIC:
        edits = [classifier_edit(one) for one in recent_classifiers() if one in old]
    for pattern, replacement in edits:
        # A match that the patch leaves is in another table, or is a classifier that the backend knows.
        left = {found[0] for found in re.finditer(pattern, new, re.M)}
        for found in reversed([found for found in re.finditer(pattern, old, re.M) if found[0] not in left]):
            old = old[: found.start()] + found.expand(replacement) + old[found.end() :]
    return old == new
