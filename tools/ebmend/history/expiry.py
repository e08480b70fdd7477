"""Which runs are old enough to delete."""

from collections import Counter
from datetime import datetime

from ebmend.history.model import moment
from ebmend.history.store import History, StoredRun


def expired(
    history: History, recipe: str | None, host: str | None, before: datetime | None, keep: int
) -> list[StoredRun]:
    """The runs from before that time, but for the latest `keep` of each recipe on each host. The oldest first."""
    found = []
    for name in history.recipes(recipe):
        later: Counter[str] = Counter()
        for stored in reversed(history.runs(name, host)):
            if later[stored.run.host] >= keep and (before is None or stored.run.started < moment(before)):
                found.append(stored)
            later[stored.run.host] += 1
    return sorted(found, key=lambda stored: (stored.run.started, stored.id))
