"""Hand a patch to the real GNU patch, in a scratch folder with just the files that it names."""

import os
import re
import stat
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ebmend import proc
from ebmend.patch.model import Patch
from ebmend.patch.names import strip
from ebmend.patch.result import ApplyResult, HunkResult, verdict_of
from ebmend.patch.tree import Tree, TreeEntry
from ebmend.patch.warning import PatchWarning

_FILE = re.compile(r"patching (?:file|symbolic link) '?(.*?)'?(?: \(.*\))?$")
_HUNK = re.compile(r"Hunk #(\d+) (succeeded|FAILED|ignored) at (-?\d+)(?: with fuzz (\d+))?(?: \(offset (-?\d+))?")
_TROUBLE = re.compile(
    r"^(?:patch: |can't find|No file to patch|Reversed|The next patch|Cannot|This file|.*not a reg).*", re.M
)


def run_gnu_patch(patch: Patch, tree: Tree, folder: str, level: int, options: Sequence[str]) -> ApplyResult:
    """`options` must be ones that keep GNU patch inside its folder."""
    with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
        root, patch_file = Path(scratch, "tree"), Path(scratch, "change.patch")
        root.mkdir()
        patch_file.write_bytes(patch.data)
        before = _lay_out(patch, tree, folder, level, root)
        command = ["patch", f"-p{level}", *options, "--verbose", "--no-backup-if-mismatch", "--get=0", "-r", "-"]
        env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
        done = proc.run([*command, "-i", str(patch_file)], cwd=root, env=env, timeout=120, hint="install GNU patch")
        hunks = _hunks(done.stdout)
        if done.returncode:
            said = _TROUBLE.findall(done.stdout + done.stderr) or ["it does not apply"]
            problems = tuple(_problem(line.replace(str(patch_file), "the patch")) for line in said[:5])
            reversed_only = all("Reversed" in line for line in said) and all(h.status != "applied" for h in hunks)
            return ApplyResult(
                "already-applied" if reversed_only else "failed", tree, level, hunks, problems, patch.warnings
            )
        after = _collect(root)
    changes = {
        path: after.get(name)
        for name in before.keys() | after.keys()
        if before.get(name) != after.get(name) and (path := tree.resolve(name, folder, confine=True))
    }
    return ApplyResult(verdict_of(hunks), tree.changed(changes), level, hunks, warnings=patch.warnings)


def _problem(said: str) -> PatchWarning:
    lacks_file = said.startswith(("can't find", "No file"))
    return PatchWarning(f"GNU patch says: {said}", kind="no-file" if lacks_file else "problem")


def _lay_out(patch: Patch, tree: Tree, folder: str, level: int, root: Path) -> dict[str, TreeEntry]:
    for name in sorted({name for written in patch.file_names if (name := strip(written, level))}):
        path = None if ".." in name.split("/") else tree.resolve(name, folder, confine=True)
        entry = None if path is None else tree.entry(path)
        target = root / name
        # Nothing is written through a link that was laid out before.
        if (
            path
            and entry
            and not os.path.lexists(target)
            and target.parent.resolve() == Path(os.path.normpath(root.resolve() / name)).parent
        ):
            target.parent.mkdir(parents=True, exist_ok=True)
            if entry.kind == "link":
                target.symlink_to(os.fsdecode(entry.data or b""))
            elif entry.kind == "file":
                target.write_bytes(tree.read(path))
                target.chmod((entry.mode or 0o644) | 0o400)
            else:
                target.mkdir()
    return _collect(root)


def _collect(root: Path) -> dict[str, TreeEntry]:
    entries = {}
    for parent, folders, names in os.walk(root):
        for path in (Path(parent, name) for name in [*folders, *names]):
            mode, name = path.lstat().st_mode, str(path.relative_to(root))
            if stat.S_ISLNK(mode):
                entries[name] = TreeEntry("link", None, os.fsencode(os.readlink(path)))
            elif stat.S_ISREG(mode):
                path.chmod(mode | 0o400)
                entries[name] = TreeEntry("file", mode & 0o777, path.read_bytes())
    return entries


def _hunks(output: str) -> tuple[HunkResult, ...]:
    hunks, file = [], ""
    for line in output.splitlines():
        if found := _FILE.match(line):
            file = found[1]
        elif found := _HUNK.match(line):
            number, at, fuzz, offset = (int(found[group] or 0) for group in (1, 3, 4, 5))
            hunks.append(HunkResult(file, number, "applied" if found[2] == "succeeded" else "failed", at, offset, fuzz))
    return tuple(hunks)
