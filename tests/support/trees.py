"""Small source trees, on disk and in memory, and GNU patch as the reference for what a patch does to them."""

import os
import posixpath
import subprocess

from ebmend.patch.tree import FOLDER, Tree, TreeEntry


class MemoryFiles:
    def __init__(self, entries):
        self.entries = entries

    def entry(self, path):
        if path in self.entries:
            return self.entries[path]
        return FOLDER if any(name.startswith(path + "/") for name in self.entries) else None

    def read(self, path):
        return self.entries[path].data

    def named(self, name):
        return [path for path in self.entries if posixpath.basename(path) == name]


def as_entries(files):
    """Entries from a dict whose values are text, bytes or entries."""
    as_bytes = {name: value.encode() if isinstance(value, str) else value for name, value in files.items()}
    return {
        name: TreeEntry("file", 0o644, value) if isinstance(value, bytes) else value for name, value in as_bytes.items()
    }


def tree_of(files):
    return Tree(MemoryFiles(as_entries(files)))


def contents(tree):
    """A tree in the form that `read_folder` gives."""
    entries = {**tree.files.entries, **tree.changes}
    return {
        path: TreeEntry("file", 0o755 if (entry.mode or 0) & 0o100 else 0o644, entry.data)
        if entry.kind == "file"
        else entry
        for path, entry in entries.items()
        if entry
    }


def write_folder(root, files):
    root.mkdir(parents=True, exist_ok=True)
    for name, entry in as_entries(files).items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind == "link":
            path.symlink_to(os.fsdecode(entry.data))
        else:
            path.write_bytes(entry.data)
            path.chmod(entry.mode)
    return root


def read_folder(root):
    entries = {}
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        if path.is_symlink():
            entries[name] = TreeEntry("link", None, os.fsencode(os.readlink(path)))
        elif path.is_file():
            entries[name] = TreeEntry("file", 0o755 if path.stat().st_mode & 0o100 else 0o644, path.read_bytes())
    return entries


def gnu_patch(data, root, level):
    """Run GNU patch, and return clean, offset, fuzz or failed with what it printed."""
    done = subprocess.run(
        ["patch", f"-p{level}", "--no-backup-if-mismatch"],
        input=data,
        cwd=root,
        capture_output=True,
        start_new_session=True,
        env={**os.environ, "LC_ALL": "C"},
    )
    output = done.stdout + done.stderr
    verdict = "fuzz" if b"with fuzz" in output else "offset" if b"(offset" in output else "clean"
    return "failed" if done.returncode else verdict, output
