"""Tell which patch each commit stands for, however the history has been rewritten."""

from collections.abc import Callable, Sequence

from ebmend.series.editing.messages import read_message
from ebmend.series.editing.repository import Commit
from ebmend.series.editing.state import CommitRecord


def match(
    commits: Sequence[Commit], records: Sequence[CommitRecord], does_same: Callable[[int, int], bool]
) -> dict[int, int]:
    """The index of each commit's record, where it has one. `does_same` compares the changes of the two.

    The surest signs go first. The trailer is lost by `git commit --amend -m`, the author's date by `--reset-author`,
    and both when a commit is taken apart and made again.
    """
    said = [read_message(commit.message) for commit in commits]

    def is_named(commit: int, record: int) -> bool:
        return bool({records[record].label, records[record].name} & {*said[commit][1][:1]})

    def has_stamp(commit: int, record: int) -> bool:
        return records[record].stamp == commits[commit].stamp

    def has_description(commit: int, record: int) -> bool:
        return records[record].description == said[commit][0]

    def has_own_stamp(commit: int, record: int) -> bool:
        # A script makes several commits in one second.
        return has_stamp(commit, record) and sum(other.stamp == records[record].stamp for other in records) == 1

    signs: list[Callable[[int, int], bool]] = [
        lambda commit, record: records[record].commit == commits[commit].id,
        lambda commit, record: is_named(commit, record) and has_stamp(commit, record),
        is_named,
        lambda commit, record: has_stamp(commit, record) and has_description(commit, record),
        lambda commit, record: has_stamp(commit, record) and does_same(commit, record),
        has_own_stamp,
        lambda commit, record: bool(said[commit][0]) and has_description(commit, record),
        does_same,
    ]
    found: dict[int, int] = {}
    free = list(range(len(records)))
    for sign in signs:
        for commit in range(len(commits)):
            if commit not in found and (record := next((r for r in free if sign(commit, r)), None)) is not None:
                found[commit] = record
                free.remove(record)
    return found
