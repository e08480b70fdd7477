"""A Python import that a patch adds stands or falls with the changes that use it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ebmend.port.changes import ChangeOutcome, LineChange

ChangeOutcomes = Sequence[tuple[LineChange, ChangeOutcome]]


def with_their_users(fates: ChangeOutcomes) -> list[tuple[LineChange, ChangeOutcome]]:
    """The fates of the changes to one file. Where exactly a needed import goes is nothing to review."""
    others = [(change, fate) for change, fate in fates if not change.imported]
    needed = _words([change for change, fate in others if fate.verdict not in ("upstream", "obsolete")])
    spare = _words([change for change, _ in others]) - needed
    result = []
    for change, fate in fates:
        names = change.imported
        if names and fate.carried and fate.change:
            file = fate.change.file
            if names & needed and file.path == change.file.path:
                fate = replace(fate, guess=False)
            elif names <= spare and not names & file.words:
                fate = ChangeOutcome("obsolete", "nothing uses this import any more", fate.change)
        result.append((change, fate))
    return result


def _words(changes: Sequence[LineChange]) -> set[str]:
    return {word for change in changes for line in change.added for word in re.findall(r"\w+", line)}
