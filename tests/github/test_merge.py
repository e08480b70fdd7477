"""The merge of file lists, against git's own."""

import random

import pytest

from ebmend.pr_checkout.merge import merge
from ebmend.pr_checkout.mirror import Mirror


def lines(name):
    return [f"{name}, line {number}\n" for number in range(12)]


def changed_at_random(files, chance):
    """New content by name, with None for what goes."""
    changes = {}
    for name in chance.sample(sorted(files), 2):
        content, action = list(files[name]), chance.choice(["edit", "edit", "move", "move", "both", "both", "delete"])
        if action in ("edit", "both"):
            content[chance.randrange(12)] = f"edit {chance.random()}\n"
        target = f"{chance.choice(['old', 'new'])}/{name}" if action in ("move", "both") else name
        changes |= {name: None, target: None if action == "delete" else "".join(content)}
    return changes


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_merge_of_edits_moves_and_deletions_is_that_of_git(github, tmp_path, seed):
    chance, files = random.Random(seed), {f"{name}.eb": lines(name) for name in "abcd"}
    repo = github.add_repo(files={name: "".join(content) for name, content in files.items()})
    mirror = Mirror(tmp_path, repo.clone_url, github.client())
    mirror.open()
    (mirror.folder / "objects/info/alternates").write_text(str(repo.path / "objects"))
    base = repo.sha()
    for _ in range(15):
        sides = [repo.commit(changed_at_random(files, chance), name, parent=base) for name in ("ours", "theirs")]
        tree, *conflicts = repo.git(
            "-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", *sides, check=False
        ).splitlines()
        merged = merge(mirror, *map(mirror.listing, (base, *sides)))
        assert bool(merged.conflicts) == bool(conflicts)
        assert conflicts or merged.listing == mirror.listing(tree)
