"""The hooks that note what it takes to retest or resume a build, and that keep eb from deleting its folders.

For each recipe, a new folder under the configured `root` gets `state.json`, of which ebmend makes a kept build.
A fault in taking these notes costs only the kept build. Resuming and test shards are in resumer.py and sharder.py.
"""

import functools
import json
import os
import re
import runpy
import shutil
import sys
import tempfile
import time
import traceback
import types
from typing import Any, Callable, Dict, List, Optional

from easybuild.tools.config import build_option, update_build_option


def _sibling(name: str) -> Any:
    """This folder is no package to eb's Python, and must not be on its path."""
    return types.SimpleNamespace(**runpy.run_path(os.path.join(os.path.dirname(__file__), name + ".py")))


trees, shell_line, fingerprint, unfinished = map(_sibling, ("trees", "shell_line", "fingerprint", "unfinished"))
early_exit = _sibling("early_exit")

_RAN_TO_THE_END = {
    "pytest": re.compile(r"\d+ (passed|failed|errors?)\b.* in [\d.]+ ?s"),
    "unittest": re.compile(r"^Ran \d+ tests? in ", re.M),
    "pytorch": re.compile(r"^Running test batch .* cost ", re.M),
}
_STOPPED_EARLY = re.compile(r"^!{3,} .*(stopping after|Interrupt)", re.M)
_PYTORCH_STARTED = re.compile(r"^Running ([\w/.-]+)(?: \d+/\d+)? \.\.\. \[\d{4}", re.M)
_PYTORCH_FAILED = re.compile(r"^([\w/.-]+)(?: \d+/\d+)? failed!", re.M)


class Keeper:
    """Follows the build of one recipe."""

    def __init__(self, app: Any, config: Dict[str, Any], emit: Callable[..., None]) -> None:
        self.app, self.config, self.emit = app, config, emit
        self.trees, self.shell_line = trees, shell_line
        self.folder = os.path.join(config["root"], os.urandom(6).hex())
        self.is_pytorch = any(cls.__name__ == "EB_PyTorch" for cls in type(app).__mro__)
        self.step = ""
        self.stamps: Dict[str, Any] = {}
        self.temp_folders: Dict[str, List[str]] = {}
        """Those that the prepare and configure steps made, by who asked. Compiler wrappers are in them."""
        self.reusable_folders: Dict[str, List[str]] = {}
        self.state: Dict[str, Any] = {
            "name": app.name,
            "module": app.full_mod_name,
            "temp_dirs": [tempfile.gettempdir()],
            "temp_folders": self.temp_folders,
            "test_commands": [],
        }
        self._cleans_up = build_option("cleanup_builddir")
        self._has_failed_test = False

    def save(self) -> None:
        """Write `state.json`, which only the user can read: it has the environment of the tests."""
        os.makedirs(self.config["root"], mode=0o700, exist_ok=True)
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        file = os.path.join(self.folder, "state.json")
        with open(os.open(file + ".new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
            json.dump(self.state, stream, default=str)
        os.replace(file + ".new", file)

    def in_build_dir(self, path: str) -> str:
        """eb resolves links in some paths, and not in that of the build folder."""
        root = self.app.builddir
        return str(
            os.path.normpath(os.path.join(root, os.path.relpath(os.path.realpath(path), os.path.realpath(root))))
        )

    def pre_fetch(self) -> None:
        """Note the parameters that a resumed build must share with this one."""
        self.state["is_iterated"] = self.app.det_iter_cnt() > 1
        self.state["fingerprint"] = fingerprint.before_fetch(self.app, trees.digest)
        self.state["test_settings"] = fingerprint.of_test_settings(self.app)
        values = fingerprint.parameters(self.app)
        self.state["excluded_tests"] = (
            sorted(
                "%s:%s" % (arch, test) for arch, tests in (values.get("excluded_tests") or {}).items() for test in tests
            )
            if self.is_pytorch
            else []
        )

    def post_fetch(self) -> None:
        """Add the checksums of the sources to those."""
        self.state["fingerprint"].update(fingerprint.of_sources(self.app, trees.digest))

    def pre_patch(self) -> None:
        """Note the state of the unpatched files."""
        self.stamps = trees.stamps(self.app.builddir)

    def post_patch(self) -> None:
        """Note which files the patches changed or added."""
        root, before = self.app.builddir, self.stamps
        self.stamps = trees.stamps(root)
        touched = [path for path in trees.changed_between(before, self.stamps) if not path.endswith(".orig")]
        self.state["patched"] = {path: trees.digest(os.path.join(root, path)) for path in touched}
        self.state["added"] = [path for path in touched if path not in before]
        self.state["build_dir"] = root
        self.state["source_dir"] = self.in_build_dir(self.app.src[0]["finalpath"]) if self.app.src else root
        self.state["patches"] = [
            {"name": patch["name"], "sha256": (trees.digest(patch["path"]) or "").rstrip("x")}
            for patch in self.app.patches
        ]

    def pre_prepare(self) -> None:
        """Save the record. From here on, the build can be kept."""
        self.save()
        self.emit("kept", id=os.path.basename(self.folder))

    def pre_configure(self) -> None:
        """Note the start folder."""
        self.state["start_dir"] = self.in_build_dir(self.app.start_dir or self.app.builddir)

    def post_configure(self) -> None:
        """Note which files the configure step wrote."""
        after = trees.stamps(self.app.builddir)
        self.state["configured"] = [path for path in trees.changed_between(self.stamps, after) if path in after]
        self.stamps = {}
        self.save()

    def pre_build(self) -> None:
        """Note when compiling began."""
        self.state["compiled_since"] = time.time() - 0.02  # file times come from a coarser clock
        self.save()

    def pre_test(self) -> None:
        """Start recording the test commands, and the failures that the easyblock reports."""
        self.emit("testing", start_dir=self.app.start_dir, is_pytorch=self.is_pytorch)
        self.state["test_commands"] = []
        report = self.app.report_test_failure

        def report_test_failure(failure: Any) -> None:
            self._has_failed_test = True  # also where no command has failed, and eb is told to ignore it
            report(failure)

        self.app.report_test_failure = report_test_failure
        self.spare_test_installation()

    def spare_test_installation(self) -> None:
        """Before EasyBuild 5.4, PythonPackage deletes the copy that the tests import as soon as they have run.

        A retest needs it. It goes with eb's temporary folder instead, as in later versions.
        """
        module: Any = sys.modules.get("easybuild.easyblocks.generic.pythonpackage")
        if not hasattr(module, "remove_dir") or self.state["is_iterated"]:
            return
        original = getattr(module.remove_dir, "original", module.remove_dir)

        def remove_dir(path: str) -> None:
            # Debian's Python installs into `local` of the folder that it is given.
            if self.state.get("test_install_dir") not in (path, os.path.join(path, "local")):
                original(path)

        remove_dir.original = original  # type: ignore[attr-defined]
        module.remove_dir = remove_dir

    def pre_command(self, line: str, work_dir: str) -> None:
        """The test step is about to run this. It is saved at once, as it may hang."""
        invocation = shell_line.find_invocation(line, is_pytorch=self.is_pytorch)
        command = {"line": line, "folder": work_dir, "environment": dict(os.environ)}
        self.state["test_commands"].append(dict(command, runner=invocation and invocation.runner))
        self.state["compiled_until"] = time.time()  # pip compiles in the test step, before its last command
        self.state["test_install_dir"] = os.environ.get("EB_PYTHONPACKAGE_TEST_INSTALLDIR")
        self.save()

    def post_command(self, exit_code: int, output: str) -> None:
        """Note how a test command ended, and which runner it started."""
        command = self.state["test_commands"][-1]
        quitter = not exit_code and early_exit.runner_that_quit(command["line"], command["folder"], output, shell_line)
        if not command["runner"] and (quitter == "unittest" or _RAN_TO_THE_END["unittest"].search(output)):
            invocation = shell_line.find_invocation(command["line"], ran_unittest=True)
            command["runner"] = invocation and invocation.runner
        command.update(exit_code=exit_code, ran_to_the_end=not quitter and _ran_to_the_end(command, exit_code, output))
        command["has_quit"] = bool(quitter)
        if command["runner"] == "pytorch":
            command["test_files"] = sorted({name + ".py" for name in _PYTORCH_STARTED.findall(output)})
            dead = [name for name, _ in unfinished.unfinished_logs(output, self.app.start_dir)]
            command["failed_files"] = sorted({name + ".py" for name in [*_PYTORCH_FAILED.findall(output), *dead]})
            self._has_failed_test |= bool(dead)
        self._has_failed_test |= bool(exit_code or quitter) or bool(
            re.search(r"^FAILED |\b[1-9]\d* (tests? )?failed", output, re.M)
        )
        self.save()

    def pre_extensions(self) -> None:
        """Note what the build folder holds before the extensions add to it."""
        self.state["top_level"] = os.listdir(self.app.builddir)
        self.save()

    def pre_cleanup(self) -> None:
        """Stop eb from deleting its folders, if this build is to be kept."""
        if self.config["keep"] or self._has_failed_test:
            self.spare()

    def spare(self) -> None:
        """Keep this build, though it has succeeded."""
        self.state["spared"] = True
        self.save()
        update_build_option("cleanup_builddir", False)
        update_build_option("cleanup_tmpdir", False)

    def post_cleanup(self) -> None:
        """Restore eb's own setting for deleting the build folder."""
        update_build_option("cleanup_builddir", self._cleans_up)

    def make_temp_folder(self, make: Callable[[], str], caller: str) -> str:
        """CMake starts afresh if a compiler's path changes, so a resumed build gets the folders of the one before."""
        key = "%s %s" % (self.step, caller)
        reusable = self.reusable_folders.get(key)
        folder = reusable.pop(0) if reusable else make()
        self.temp_folders.setdefault(key, []).append(folder)
        return folder


def _ran_to_the_end(command: Dict[str, Any], exit_code: int, output: str) -> bool:
    """Whether every test got its turn, so that those which are not known to have failed have passed."""
    runner, words = command["runner"], command["line"].split()
    if not exit_code and runner == "pytorch":
        return True
    if runner not in _RAN_TO_THE_END or not _RAN_TO_THE_END[runner].search(output[-20000:]):
        return False
    if runner == "pytorch":
        return "--continue-through-error" in words or "--keep-going" in words
    if runner == "unittest":
        return not any(word == "--failfast" or re.fullmatch(r"-[bcvq]*f[bcvq]*", word) for word in words)
    return exit_code in (0, 1) and not _STOPPED_EARLY.search(output[-20000:])


class _Hooks:
    """Gives each hook to the keeper of the recipe that is being built, and then to its resumer and its sharder."""

    def __init__(self, config: Dict[str, Any], emit: Callable[..., None], stop: Callable[..., None]) -> None:
        self.config, self.emit, self.stop = config, emit, stop
        self.keeper: Optional[Keeper] = None
        self.helpers: List[Any] = []
        self.is_in_command = False

    def begin(self, app: Any) -> None:
        self.keeper, self.helpers = None, []
        is_named = os.path.realpath(app.cfg.path) == self.config["recipe"] or app.name == self.config["name"]
        resume = self.config.get("resume") if is_named else None
        if not is_named and self.config.get("resume", {}).get("is_dry_run"):  # it must build no dependency
            self.stop("dry-run-done")
        is_partial = any(
            build_option(name) for name in ("extended_dry_run", "module_only", "sanity_check_only", "skip")
        )
        if is_partial or app.build_in_installdir:
            if resume:
                self.stop("not-resumable", reason="eb would not use the build folder")
            return
        self.keeper = Keeper(app, dict(self.config, keep=self.config["keep"] and is_named), self.emit)
        if resume:
            self.helpers.append(_sibling("resumer").Resumer(self.keeper, resume, _sibling("affected"), self.stop))
        if self.config.get("shards") and is_named:
            self.helpers.append(_sibling("sharder").Sharder(self.keeper, self.config["shards"]))

    def note(self, method: str, *args: Any) -> None:
        try:
            getattr(self.keeper, method, lambda *args: None)(*args)
        except Exception:
            if self.helpers:  # they rely on the notes
                raise
            self.give_up()

    def give_up(self) -> None:
        """Let the build go on without notes, after the exception that is being handled."""
        if self.keeper:
            shutil.rmtree(self.keeper.folder, ignore_errors=True)
        self.keeper = None
        self.emit("not-kept", reason=traceback.format_exc().strip().splitlines()[-1])

    def step(self, when: str, step: str, app: Any) -> None:
        if (when, step) == ("pre", "fetch") and not getattr(app, "is_extension", False) and not self.is_building():
            try:
                self.begin(app)
            except Exception:
                if self.config.get("resume") or self.config.get("shards"):
                    raise
                self.give_up()
        if self.keeper and app is self.keeper.app:
            self.keeper.step = step if when == "pre" else ""
            self.note("%s_%s" % (when, step))
            for helper in self.helpers:
                getattr(helper, "%s_%s" % (when, step), lambda: None)()

    def is_building(self) -> bool:
        """A component of a bundle has steps of its own, within one of the bundle's."""
        frames = [frame.name for frame in traceback.extract_stack()]
        return frames.count("run_step") > 1

    def pre_command(self, line: Any, details: Dict[str, Any]) -> Any:
        self.is_in_command = False
        if not (self.keeper and self.keeper.step == "test" and isinstance(line, str)) or details.get("hidden"):
            return None
        self.is_in_command = True
        self.note("pre_command", line, details["work_dir"])
        for helper in self.helpers:
            line = helper.rewrite_command(line, details["work_dir"])
        return line if self.helpers else None

    def post_command(self, details: Dict[str, Any]) -> None:
        if self.keeper and self.is_in_command:
            self.is_in_command = False
            self.note("post_command", details["exit_code"], details.get("output") or "")
            for helper in self.helpers:
                helper.post_command()

    def wrap_mkdtemp(self) -> None:
        original = tempfile.mkdtemp

        @functools.wraps(original)
        def mkdtemp(*args: Any, **kwargs: Any) -> Any:
            if self.keeper and self.keeper.step in ("prepare", "configure") and not kwargs.get("dir") and len(args) < 3:
                caller = sys._getframe(1).f_code.co_name
                return self.keeper.make_temp_folder(lambda: original(*args, **kwargs), caller)
            return original(*args, **kwargs)

        tempfile.mkdtemp = mkdtemp


def install(
    namespace: Dict[str, Any], config: Dict[str, Any], emit: Callable[..., None], stop: Callable[..., None]
) -> None:
    """Add these hooks to those in `namespace`. Each runs after the one that is there, which may be the site's."""
    hooks = _Hooks(config, emit, stop)
    hooks.wrap_mkdtemp()

    def add(name: str, ours: Callable[[Any, Any, Dict[str, Any]], Any]) -> None:
        theirs = namespace.get(name, lambda *args, **kwargs: None)

        def hook(first: Any, *args: Any, **kwargs: Any) -> Any:
            result = theirs(first, *args, **kwargs)
            return ours(first, result, kwargs) or result

        namespace[name] = hook

    def add_step(when: str, step: str) -> None:
        add("%s_%s_hook" % (when, step), lambda app, result, details: hooks.step(when, step, app))

    for step in ("fetch", "ready", "patch", "prepare", "configure", "build", "test", "extensions", "cleanup"):
        add_step("pre", step)
        add_step("post", step)
    add("pre_run_shell_cmd_hook", lambda line, result, details: hooks.pre_command(result or line, details))
    add("post_run_shell_cmd_hook", lambda line, result, details: hooks.post_command(details))
