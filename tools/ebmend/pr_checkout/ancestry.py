"""Where a pull request left its target branch, found in a shallow copy that has commits but no files."""

import contextlib
from collections.abc import Callable

from ebmend import fs, vcs
from ebmend.pr_checkout.mirror import ShallowRepository
from ebmend.pr_checkout.remote import is_sha

_DEPTHS = (4, 16, 64, 256, 1024, 4096, 2**31 - 1)


class Ancestry(ShallowRepository):
    """Commits without their files, which is enough to find a merge base."""

    name = "commits"
    remote_name = "origin"  # git takes a filter only for a remote that it knows
    fetch_options = ("--filter=tree:0",)

    def open(self) -> None:
        """Make it ready for use, as a partial clone."""
        super().open()
        # Checked each time, since fsck does not notice that they are gone.
        settings = {
            "core.repositoryFormatVersion": "1",
            "extensions.partialClone": "origin",
            "remote.origin.url": self.url,
        }
        have = self.git("config", "--file=config", "--list").split("\n")
        for key, value in settings.items():
            if f"{key.lower()}={value}" not in have:
                self.git("config", "--file=config", key, value)

    def fork_point(self, base: str, head: str, ask: Callable[[str, str], str | None]) -> str | None:
        """The merge base, or None if there is none. If it is far and `ask` cannot tell, fetch history in steps."""
        memo = self.folder / "forks" / f"{base}-{head}"
        if memo.exists() and is_sha(known := memo.read_text(errors="replace")):
            return known
        self.obtain(base, head, depth=_DEPTHS[0])
        for depth in (*_DEPTHS[1:], None):
            found = None
            with contextlib.suppress(vcs.GitError):
                found = self.git("merge-base", base, head).strip()
            if not depth or not (short := self._too_shallow(base, head, found)):
                break
            # If the branch holds the head, `before_merge` needs the history between them.
            if depth == _DEPTHS[1] and (told := ask(base, head)) not in (None, head):
                found = told
                break
            self._fetch_commits(short, depth)
        if found:
            fs.write_atomic(memo, found.encode())
        return found

    def _too_shallow(self, base: str, head: str, found: str | None) -> list[str]:
        """The sides whose history is cut off where it could hide a later merge base than the one found."""
        shallow = self.folder / "shallow"
        cuts = set(shallow.read_text(errors="replace").split()) if shallow.exists() else set()
        since = int(self.git("rev-list", "--timestamp", "-1", found).split()[0]) if found else 0

        def is_cut(side: str) -> bool:
            lines = self.git("rev-list", "--timestamp", side, *([f"^{found}"] if found else [])).splitlines()
            return any(sha in cuts and int(time) >= since for time, sha in map(str.split, lines))

        return [side for side in (base, head) if is_cut(side)]

    def before_merge(self, base: str, head: str) -> str | None:
        """Where the branch was before a merge commit brought `head` into it."""
        lines = self.git("rev-list", "--merges", "--parents", base, f"^{head}").splitlines()
        return next((words[1] for words in map(str.split, reversed(lines)) if head in words[2:]), None)
