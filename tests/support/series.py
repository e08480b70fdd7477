"""A small recipe with a series of patches, and its checkout."""

import difflib
import os
import subprocess

from support.archives import write_archive
from support.git import git
from support.recipes import sha256, write, write_recipe
from support.trees import gnu_patch, read_folder, write_folder

TEXT = "".join(f"line {number}\n" for number in range(1, 41))
FILES = {"f.txt": TEXT, "g.txt": TEXT, "sub/h.txt": TEXT}
ONE, TWO, THREE = (f"demo-1.0_{word}.patch" for word in ("one", "two", "three"))


def shout(path, number, header="", *, text=TEXT, prefixes=("a/", "b/")):
    """A patch that puts one line of `text` in capitals."""
    new = text.replace(f"line {number}\n", f"LINE {number}\n")
    names = (prefix + path for prefix in prefixes)
    return header + "".join(difflib.unified_diff(text.splitlines(True), new.splitlines(True), *names))


PATCHES = {
    ONE: shout("f.txt", 10, "Shout ten.\n\nIt was too quiet.\nAuthor: Test Author <author@example.org>\n\n"),
    TWO: shout("g.txt", 20, "# Shout twenty.\n# Author: Test Author\n", text="more\n" * 5 + TEXT),  # an offset
    THREE: shout("f.txt", 30, "Shout thirty.\n", text=TEXT.replace("line 27", "other")),  # fuzz
}


class Project:
    def __init__(self, root, ebmend):
        self.root, self.ebmend = root, ebmend
        self.repo, self.work = root / "repo", root / "work"
        self.recipe = self.repo / "demo-1.0.eb"

    def make(self, patches=PATCHES, files=FILES, entries=None, *, top="demo-1.0/"):
        self.files = files
        archive = write_archive(self.repo / "demo.tar.gz", {top + name: data for name, data in files.items()})
        for name, data in patches.items():
            write(self.repo / name, data)
        listed = "".join(f"    {entry!r},\n" for entry in entries or patches)
        sums = "".join(f"    {{{name!r}:\n     '{sha256(self.repo / name)}'}},\n" for name in [archive.name, *patches])
        self.body = f"sources = ['demo.tar.gz']\npatches = [\n{listed}]\nchecksums = [\n{sums}]\n"
        write_recipe(self.repo, self.body)
        return self

    def run(self, *args, code=0, **options):
        done = self.ebmend(*args, **options)
        assert done.code == code, done.out + done.err
        return done

    def checkout(self, *args, code=0, **options):
        return self.run("series", "checkout", self.recipe, self.work, "--format=json", *args, code=code, **options).json

    def export(self, *args):
        """What became of each patch."""
        patches = self.run("series", "export", self.work, "--format=json", *args).json["patches"]
        return {patch["name"]: patch["action"] for patch in patches}

    def refused(self, *args):
        before = read_folder(self.repo)
        done = self.run("series", "export", self.work, *args, code=2)
        assert read_folder(self.repo) == before
        assert "hint: " in done.err
        return done.err

    def git(self, *args):
        return git(self.work, *args)

    def edit(self, path, old, new):
        data = (self.work / path).read_bytes()
        assert old.encode() in data
        (self.work / path).write_bytes(data.replace(old.encode(), new.encode()))

    def commit(self, *args):
        self.git("add", "--all")
        self.git("commit", "--quiet", *args)

    def rebase(self, todo, message=None):
        """`todo` is a sed script for the list of `git rebase -i`, and `message` one for the messages."""
        editor = f"sed -i '{message}'" if message else "true"
        env = {**os.environ, "GIT_SEQUENCE_EDITOR": f"sed -i '{todo}'", "GIT_EDITOR": editor}
        identity = ["-c", "user.name=Test Maintainer", "-c", "user.email=maintainer@example.org"]
        command = ["git", *identity, "rebase", "-i", "--autosquash"]
        subprocess.run(command, cwd=self.work, env=env, check=True, capture_output=True)

    def work_files(self):
        return {path: entry for path, entry in read_folder(self.work).items() if not path.startswith(".git/")}

    def checked(self, recipe=None):
        """The verdicts of `check`, which also holds the patches to their checksums."""
        [result] = self.run("check", recipe or self.recipe, "--format=json").json["recipes"]
        return result["patches"]

    def assert_exported(self):
        """The recipe is sound, GNU patch gives the checkout's files, and another export changes nothing."""
        folder = write_folder(self.root / f"by-gnu-{os.urandom(4).hex()}", self.files)
        for patch in self.checked():
            verdict, said = gnu_patch((self.repo / patch["name"]).read_bytes(), folder, patch["level"])
            assert verdict != "failed", said
        assert read_folder(folder) == self.work_files()
        self.assert_settled()

    def assert_settled(self):
        before = read_folder(self.repo)
        assert set(self.export().values()) <= {"kept"}
        assert read_folder(self.repo) == before
