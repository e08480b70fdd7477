"""The hooks that let eb go on in the folder of a kept build.

The kept folder is moved aside, and eb unpacks and patches as always. Then the kept folder gets the files that differ,
and takes the new one's place. If eb stops in between, ebmend moves the kept folder back.
"""

import json
import os
import shutil
import sys
from typing import Any, Callable, Dict, List, Optional

from easybuild.tools import filetools


class Resumer:
    """Goes with the keeper of a build. `old` is the record of the kept build, as ebmend has it."""

    def __init__(self, keeper: Any, config: Dict[str, Any], affected: Any, stop: Callable[..., None]) -> None:
        self.keeper, self.app, self.state, self.trees = keeper, keeper.app, keeper.state, keeper.trees
        self.config, self.affected, self.stop = config, affected, stop
        with open(config["record"], encoding="utf-8") as file:
            self.old = json.load(file)
        self.root = self.old["build_dir"]
        self.commands = ""
        """The parts of commands that the recipe has."""
        self.sources: Dict[str, Any] = {}
        """The files that came with the sources and the patches."""
        self.earlier: Dict[str, Any] = {}
        self.selected: Optional[List[str]] = None
        """The test files to run, or None for all."""
        self.left_out: List[str] = []
        self.has_test_step = False
        self.state["has_open_failures"] = config["has_open_failures"]

    def pre_fetch(self) -> None:
        """Refuse if a parameter has changed, and point eb at the kept folder."""
        self.refuse_changes(lambda name: not name.startswith("the source "))
        self.app.builddir = self.root
        names = [name for name in self.app.cfg._config if name.endswith(("opts", "cmd", "cmds", "runtest"))]
        self.commands = " ".join(str(self.app.cfg.get_ref(name)) for name in names)

    def post_fetch(self) -> None:
        """Refuse if a source has changed. A dry run ends here, before the kept folder is touched."""
        self.refuse_changes(lambda name: True)
        if self.config["is_dry_run"]:
            self.stop("dry-run-done")

    def refuse_changes(self, is_known: Callable[[str], bool]) -> None:
        """Stop eb if the build differs from the kept one in anything for which `is_known` holds."""
        old, new = self.old["fingerprint"], self.state["fingerprint"]
        changes = [name for name in sorted(set(old) | set(new)) if is_known(name) and old.get(name) != new.get(name)]
        if changes:
            self.stop("not-resumable", reason="this has changed since: " + ", ".join(changes))
        if self.state["is_iterated"]:
            self.stop("not-resumable", reason="the recipe builds several times, and eb empties the folder for each")

    def pre_ready(self) -> None:
        """Move the kept folder aside, so that eb unpacks and patches fresh sources."""
        os.chdir(os.path.dirname(self.root))
        try:
            os.rename(self.root, self.config["aside"])
        except OSError as error:
            self.stop("not-resumable", reason="its folder %s cannot be moved: %s" % (self.root, error.strerror))

    def post_patch(self) -> None:
        """Bring the kept folder up to date with the freshly patched sources, and swap it back in."""
        trees, kept, fresh = self.trees, self.config["aside"], self.keeper.stamps
        changed = trees.differing(self.old["patched"], self.state["patched"])
        self.select_tests(fresh, changed)
        self.state["temp_dirs"] += self.old["temp_dirs"]
        self.keeper.save()
        makefile = trees.changes_compiler_flags(kept, self.root, changed)
        if makefile:
            self.keeper.emit(
                "note", text="all was compiled again, since %s may set other compiler flags now" % makefile
            )
            shutil.rmtree(kept)
        else:
            self.earlier = trees.update(kept, self.root, fresh, changed, self.is_build_product)
            self.swap(kept)
            self.clear_results()
            self.reuse_folders()
            self.sources, self.keeper.stamps = fresh, trees.stamps(self.root)
        self.keeper.emit("resumed", id=os.path.basename(self.keeper.folder))

    def is_build_product(self, path: str) -> bool:
        """Whether the build system rewrote this source. It knows that it has, and would not do so again.

        What the recipe's commands and the easyblock do is done again in each build, and so must be undone.
        """
        old, file = self.old, os.path.join(self.config["aside"], path)
        since, until = old["compiled_since"], old["compiled_until"] or float("inf")
        if path not in old["build_products"] and not (since and since <= os.lstat(file).st_mtime <= until):
            return False
        if path in old["configured"] or os.path.lexists(file + ".orig.eb") or os.path.basename(path) in self.commands:
            return False
        self.state.setdefault("build_products", []).append(path)
        return True

    def swap(self, kept: str) -> None:
        """Put the kept folder in place of the fresh one."""
        here, unused = os.getcwd(), self.root + ".ebmend-new"
        shutil.rmtree(unused, ignore_errors=True)
        os.rename(self.root, unused)
        os.rename(kept, self.root)
        os.unlink(os.path.join(self.root, self.config["marker"]))  # from here on, the folder is the new build's
        os.chdir(here)
        shutil.rmtree(unused, ignore_errors=True)

    def clear_results(self) -> None:
        """The easyblock would count old test reports again, and eb unpacks and patches the extensions once more."""
        start = self.old["start_dir"] or self.root
        stale = [os.path.join(start, name) for name in (".pytest_cache", "test/test-reports")]
        stale += [self.old["test_install_dir"]] if self.old["test_install_dir"] else []
        if self.old["top_level"]:
            stale += [os.path.join(self.root, name) for name in set(os.listdir(self.root)) - set(self.old["top_level"])]
        for folder in stale:
            shutil.rmtree(folder, ignore_errors=True)

    def reuse_folders(self) -> None:
        """eb would take new names for its temporary folders and for CMake's build folder."""
        for key, folders in self.old["temp_folders"].items():
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)
                os.makedirs(folder, mode=0o700)
            self.keeper.reusable_folders[key] = list(folders)
        original, reused = filetools.create_unused_dir, set()

        def create_unused_dir(parent: str, name: str) -> Any:
            path = os.path.join(parent, name)
            if path in reused or not path.startswith(self.root + "/") or not os.path.isdir(path):
                return original(parent, name)
            reused.add(path)
            return path

        for name, module in list(sys.modules.items()):
            if name.startswith("easybuild") and getattr(module, "create_unused_dir", None) is original:
                module.create_unused_dir = create_unused_dir  # type: ignore[attr-defined]

    def pre_configure(self) -> None:
        """Note the content and times of the files that the last configure step wrote."""
        for path in self.old["configured"]:
            file = os.path.join(self.root, path)
            if path not in self.sources and os.path.isfile(file):
                self.earlier[path] = self.trees.digest(file), os.lstat(file).st_mtime_ns

    def post_configure(self) -> None:
        """A header that is generated anew with the same content must not make everything compile again."""
        # ninja and make compare these with their inputs, and would configure once more if they seemed old.
        own = ("Makefile", "build.ninja", "CMakeCache.txt", "config.status", "cmake.check_cache", "stamp-h1")
        sources = {path: was for path, was in self.earlier.items() if os.path.basename(path) not in own}
        self.trees.restore_times(self.root, sources)

    def select_tests(self, files: Any, changed: List[str]) -> None:
        """Choose the test files that must run again, unless all of them must."""
        old, runner, open_files = self.old, self.config["runner"], self.config["open_files"]
        self.state["open_files"] = None
        is_same_run = old["test_settings"] == self.state["test_settings"]
        is_same_run = is_same_run and set(old["excluded_tests"]) <= set(self.state["excluded_tests"])
        if open_files is None or not is_same_run:
            return
        affected = self.affected.affected_files(self.root, files, changed)
        if affected is None:
            return
        if runner == "pytorch":
            folder = os.path.relpath(os.path.join(old["start_dir"], "test"), self.root) + "/"
            names = {path[len(folder) :] for path in affected if path.startswith(folder)}
            is_new = set(self.state["added"]) - set(old["added"])
            if is_new or not all(path.startswith(folder) for path in changed):
                return
            excluded = tuple(entry[1:] for entry in self.state["excluded_tests"] if entry.startswith(":"))
            wanted = (names & set(old["test_files"])) | set(open_files)
            # run_test.py takes an entry for the start of a name. It refuses a file that is gone.
            self.selected = sorted(name for name in wanted if folder + name in files and not name.startswith(excluded))
            self.left_out = sorted(set(old["test_files"]) - wanted)
            self.state["test_files"] = old["test_files"]
        else:
            # A failed test whose file cannot be found must not be lost.
            if not all(any(("/" + path).endswith("/" + name) for path in files) for name in open_files):
                return
            # The tests may run from an installed copy, whose folders are named otherwise.
            self.selected = sorted(set(open_files) | {os.path.basename(path) for path in affected})
        self.state.update(open_files=self.selected, last_runner=runner)

    def pre_test(self) -> None:
        """Replace the test step, if no test needs to run again."""
        self.has_test_step = True
        if self.selected == []:
            self.app.test_step = self.run_no_tests

    def pre_cleanup(self) -> None:
        """Keep the build if its failed tests were not run again, as under --skip-test-step or without `runtest`."""
        lost_command = self.old["test_command"] and not self.state["test_commands"] and self.selected != []
        if self.config["has_open_failures"] and (lost_command or not self.has_test_step):
            self.keeper.spare()
            self.keeper.emit("note", text="the build is still kept, as the tests that had failed were not run again")

    def run_no_tests(self) -> None:
        """Stand in for the test step, and report that all tests were left out."""
        self.keeper.emit("tests-run", which="none", left_out=self.left_out)

    def rewrite_command(self, line: str, work_dir: str) -> str:
        """Return the test command, limited to the selected files."""
        runner = self.config["runner"]
        find = self.keeper.shell_line.find_invocation
        invocation = find(line, is_pytorch=self.keeper.is_pytorch, ran_unittest=runner == "unittest")
        if not (self.selected and invocation and invocation.runner == runner):
            return line
        if runner == "pytorch":
            self.keeper.emit("tests-run", which="some" if self.left_out else "all", left_out=self.left_out)
            return str(invocation.rewritten(arguments=["-i", *(name[:-3] for name in self.selected)]))
        selection = os.path.join(self.keeper.folder, "selection.json")
        with open(selection, "w", encoding="utf-8") as file:
            json.dump({"files": self.selected, "results": selection + "l"}, file)
        self.keeper.emit("tests-run", which="some", left_out=[])  # which ones is known only afterwards
        return str(invocation.with_selection(selection))

    def post_command(self) -> None:
        """Report which test files the runner left out."""
        selection = os.path.join(self.keeper.folder, "selection.json")
        if os.path.exists(selection):
            lines = self.trees.read(selection + "l").decode().splitlines()
            start = self.app.start_dir.rstrip("/") + "/"
            files = {file for line in lines for file in json.loads(line)["left_out"]}
            names = sorted(file[len(start) :] if file.startswith(start) else file for file in files)
            self.keeper.emit("tests-run", which="some" if names else "all", left_out=names)
            os.unlink(selection)
