"""Given to `eb --hooks`: tells ebmend how a build goes, keeps its logs, and blocks downloads when offline.

EBMEND_HOOKS holds a JSON object with the `folder` to write to, the file for the running command's `output`, the
`site_hooks` file, `offline`, and the `unsupported` options and `broken` recipes at which eb is to stop. Events are JSON
lines in `events.jsonl` in that folder. The site's own hooks run as they would without these, and no fault here fails a
build. `kept` is for keeper.py.
"""

import contextlib
import functools
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
import types
from typing import IO, Any, Callable, Dict, List, Optional

from easybuild.framework import easyblock
from easybuild.framework.easyconfig import easyconfig
from easybuild.tools import filetools, run
from easybuild.tools import hooks as eb_hooks
from easybuild.tools.build_log import EasyBuildError
from easybuild.tools.config import build_option

_CONFIG = json.loads(os.environ["EBMEND_HOOKS"])
_FOLDER = _CONFIG["folder"]
_originals: Dict[str, str] = {}
_LONGEST_COMMAND_LOG = 2 << 20
_SKIP_OPTIONS = {
    "test": "skip_test_step",
    "sanitycheck": "skip_sanity_check",
    "extensions": "skip_extensions",
    "testcases": "skip_test_cases",
    "checksums": "ignore_checksums",
}


def _sibling(name: str) -> Any:
    """This folder is no package to eb's Python, and must not be on its path."""
    return types.SimpleNamespace(**runpy.run_path(os.path.join(os.path.dirname(__file__), name + ".py")))


_keep, _unfinished, _early_exit, _shell_line = map(_sibling, ("keep", "unfinished", "early_exit", "shell_line"))


def _emit(event: str, **fields: Any) -> None:
    with contextlib.suppress(OSError), open(os.path.join(_FOLDER, "events.jsonl"), "a") as file:
        file.write(json.dumps(dict(fields, event=event, time=time.time()), default=str) + "\n")


def _message(error: BaseException) -> str:
    return str(getattr(error, "msg", None) or "%s: %s" % (type(error).__name__, error))


def _block_downloads() -> None:
    def download_file(filename: str, url: str, *args: Any, **kwargs: Any) -> None:
        """Returning nothing tells eb that the download failed."""

    def get_source_tarball_from_git(filename: str, *args: Any, **kwargs: Any) -> None:
        raise EasyBuildError("Couldn't find file %s anywhere, and --offline forbids cloning it", filename)

    for replacement in (download_file, get_source_tarball_from_git):
        original = getattr(filetools, replacement.__name__)
        for name, module in list(sys.modules.items()):
            if name.startswith("easybuild") and getattr(module, replacement.__name__, None) is original:
                setattr(module, replacement.__name__, replacement)


def _write_output(data: bytes, mode: str) -> bool:
    try:
        with open(_CONFIG["output"], mode) as file:
            file.write(data)
    except OSError:
        return False
    return True


def _end_of(text: str) -> str:
    """eb's own log has all of a command's output, so a long one is not stored twice."""
    if len(text) <= _LONGEST_COMMAND_LOG:
        return text
    end = text[-_LONGEST_COMMAND_LOG:].partition("\n")[2]  # half a line could hold half a secret
    return "[ebmend: the start is left out here; easybuild.log has it]\n" + end


def _skipped_steps(app: Any) -> List[str]:
    """A recipe that has no extensions or test cases loses nothing when they are skipped."""
    lacking = {"extensions": not app.cfg.get_ref("exts_list"), "testcases": not app.cfg.get_ref("tests")}
    skipped = [step for step, option in _SKIP_OPTIONS.items() if build_option(option) and not lacking.get(step)]
    return skipped + (["build"] if app.skip else [])


def _included_easyblocks(app: Any) -> List[str]:
    """The files of the classes that built it, and of what they import. eb links included ones into one folder."""
    components = [item[-1] if isinstance(item, tuple) else item for item in getattr(app, "comp_instances", [])]
    names = {cls.__module__ for block in [app, *app.ext_instances, *components] for cls in type(block).__mro__}
    names = {name for name in names if name.startswith("easybuild.easyblocks.")}
    for value in [value for name in names for value in vars(sys.modules[name]).values()]:
        if isinstance(value, (types.FunctionType, types.ModuleType)):
            names.add(getattr(value, "__module__", value.__name__))
    files = [getattr(sys.modules.get(name), "__file__", None) or "" for name in names]
    return sorted({os.path.realpath(file) for file in files if "included-easyblocks" in file})


class _Tee:
    """A command's output pipe that also writes to a file. eb itself saves nothing until the command ends."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe

    def _copied(self, data: bytes) -> bytes:
        if data and not _write_output(data, "ab"):  # on a full disk the newest output is worth most
            _write_output(data.partition(b"\n")[2], "wb")
        return data

    def read(self, *size: int) -> bytes:
        if size:
            return self._copied(self._pipe.read(*size))
        return b"".join(iter(lambda: self._copied(self._pipe.read1(1 << 16)), b""))

    def readline(self) -> bytes:
        return self._copied(self._pipe.readline())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pipe, name)


def _tee_commands() -> None:
    def popen(*args: Any, **kwargs: Any) -> Any:
        process = subprocess.Popen(*args, **kwargs)
        if process.stdout and kwargs.get("stderr") == subprocess.STDOUT:
            process.stdout = _Tee(process.stdout)  # type: ignore[assignment]
        return process

    run.subprocess = types.SimpleNamespace(**dict(vars(subprocess), Popen=popen))


def _note_ignored_failures() -> None:
    original = easyblock.EasyBlock.report_test_failure

    def report_test_failure(self: Any, msg_or_error: Any) -> None:
        original(self, msg_or_error)  # raises, unless failures are ignored
        _emit("tests-ignored", message=getattr(msg_or_error, "msg", msg_or_error))

    easyblock.EasyBlock.report_test_failure = report_test_failure


def _note_copies() -> None:
    """eb builds each [block] of a recipe from a temporary copy, which the report should not name."""
    original = easyconfig.retrieve_blocks_in_spec

    def retrieve_blocks_in_spec(spec: str, *args: Any, **kwargs: Any) -> Any:
        copies = original(spec, *args, **kwargs)
        _originals.update(dict.fromkeys(copies, spec))
        return copies

    easyconfig.retrieve_blocks_in_spec = retrieve_blocks_in_spec


def _archive_site_hooks() -> None:
    """eb stores its hooks file with each installation. The one that can change a build is the site's, not this."""
    original = easyblock.reproduce_build

    def reproduce_build(*args: Any, **kwargs: Any) -> Any:
        folder = original(*args, **kwargs)
        shutil.rmtree(os.path.join(folder, "hooks"), ignore_errors=True)
        site_hooks = _CONFIG["site_hooks"]
        if site_hooks:
            filetools.copy_file(site_hooks, os.path.join(folder, "hooks", os.path.basename(site_hooks)))
        return folder

    easyblock.reproduce_build = reproduce_build


def _stop(event: str, **fields: Any) -> None:
    """End eb before it has built anything."""
    _emit(event, **fields)
    scratch = tempfile.gettempdir()  # eb has made this one for itself
    if os.path.basename(scratch).startswith("eb-"):
        shutil.rmtree(scratch, ignore_errors=True)
    sys.exit(1)


class _Follower:
    """Our part of each hook. It follows one recipe at a time; with --robot, eb builds several."""

    def __init__(self) -> None:
        self.app: Any = None
        self.count = 0
        self.log: Optional[IO[bytes]] = None
        self.since = 0.0

    def path(self, name: str) -> str:
        return os.path.join(_FOLDER, str(self.count), name)

    def start(self) -> None:
        _emit("start")
        # These are spelled out in full, also if they were abbreviated or come from eb's settings.
        names = [option.partition("=")[0] for option in build_option("command_line") or []]
        refused = [name for name in names if name in _CONFIG["unsupported"]]
        if refused:
            _stop("refused", options=refused)

    def pre_build_and_install_loop(self, recipes: Any) -> None:
        paths = [_originals.get(recipe["spec"], recipe["spec"]) for recipe in recipes]
        _emit("plan", recipes=paths)
        broken = [path for path in paths if path and os.path.realpath(path) in _CONFIG["broken"]]
        if broken:
            _stop("blocked", recipes=broken)

    def fail(self, error: BaseException) -> None:
        functions = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        _emit("error", message=_message(error), in_modules_tool="modules_tool" in functions)

    crash = fail

    def pre_easyblock(self, app: Any) -> None:
        self.app, self.count, self.since = app, self.count + 1, time.time() - 1
        os.makedirs(self.path(""))
        partial = [name for name in ("extended_dry_run", "module_only", "sanity_check_only") if build_option(name)]
        path = _originals.get(app.cfg.path, app.cfg.path)
        _emit("recipe", path=path, module=app.full_mod_name, log=app.logfile, partial=partial)
        if os.path.exists(app.mod_filepath):
            _emit("installed", module_file=app.mod_filepath)
        app.run_all_steps = functools.partial(self.run, app, app.run_all_steps)
        self.log = open(app.logfile, "rb")  # noqa: SIM115 (it stays readable when eb moves or deletes it)
        with contextlib.suppress(OSError):  # on one file system, it needs no copy
            os.link(app.logfile, self.path("easybuild.log"))

    def run(self, app: Any, run_all_steps: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            result = run_all_steps(*args, **kwargs)
        except Exception as error:
            _emit("failed", message=_message(error))
            raise
        finally:
            with contextlib.suppress(Exception):
                _emit("easyblocks", files=_included_easyblocks(app))
        _emit("done", stop=app.cfg["stop"], skipped=_skipped_steps(app))
        return result

    def post_easyblock(self, app: Any) -> None:
        self.keep_results()
        log, self.log = self.log, None
        if log and not os.path.exists(self.path("easybuild.log")):
            with log, open(self.path("easybuild.log"), "wb") as copy:
                shutil.copyfileobj(log, copy)
        elif log:
            log.close()

    def keep_results(self) -> None:
        if self.app.builddir and not build_option("extended_dry_run"):
            _keep.keep_junit(self.app.builddir, self.path("junit"), self.since)

    def pre_step(self, step: str, app: Any) -> None:
        if app is not self.app:
            _emit("detail", text="%s %s: %s" % (app.name, app.version, step))
            return
        if step in ("cleanup", "postiter") or (step == "ready" and getattr(app, "iter_idx", None)):
            self.keep_results()  # the build folder is about to go
        _write_output(b"", "wb")
        _emit("step", name=step, build_dir=app.builddir, since=self.since)

    def post_step(self, step: str, app: Any) -> None:
        if app is self.app:
            _emit("step-done")
            if step == "test":
                self.keep_results()
            elif step == "patch" and not getattr(app, "iter_idx", None):
                self.since = time.time() - 0.02  # file times come from a coarser clock

    def pre_single_extension(self, extension: Any) -> None:
        _emit("detail", text="%s %s" % (extension.name, extension.version or ""))

    def post_run_shell_cmd(self, command: Any, **result: Any) -> None:
        _write_output(b"", "wb")  # eb's log has it now
        if result.get("exit_code") and self.app and (result.get("fail_on_error", True) or not result.get("hidden")):
            with open(self.path("failed-command.log"), "w", encoding="utf-8", errors="replace") as file:
                file.write("$ %s\n%s" % (command, _end_of((result.get("output") or "") + (result.get("stderr") or ""))))
            _emit("command-failed")
        output = result.get("output") or ""
        if self.app and " was successful, " in output and self.app.start_dir:  # from PyTorch's run_test.py, or shards
            _unfinished.save_unfinished_logs(output, self.app.start_dir, self.path("unfinished.log"))
        if self.app and result.get("exit_code") == 0 and isinstance(command, str):
            printed = output + (result.get("stderr") or "")
            runner = _early_exit.runner_that_quit(command, result.get("work_dir") or "", printed, _shell_line)
            if runner:
                _emit("runner-quit", runner=runner)


def _ours(follower: _Follower, label: str) -> Optional[Callable[..., None]]:
    when, _, step = label.partition("_")
    if step in eb_hooks.STEP_NAMES:
        return lambda app, *args, **kwargs: getattr(follower, when + "_step")(step, app)
    return getattr(follower, label, None)


def _chained(
    name: str, ours: Optional[Callable[..., None]], theirs: Optional[Callable[..., Any]]
) -> Callable[..., Any]:
    def follow(*args: Any, **kwargs: Any) -> None:
        try:
            if ours:
                ours(*args, **kwargs)
        except Exception:
            _emit("fault", message=traceback.format_exc().strip().splitlines()[-1])

    def chained(*args: Any, **kwargs: Any) -> Any:
        # Ours goes outermost, so that a failure in the site's hook counts towards its step.
        if not name.startswith("post_"):
            follow(*args, **kwargs)
        result = theirs(*args, **kwargs) if theirs else None
        if name.startswith("post_"):
            follow(*args, **kwargs)
        return result

    return chained


def _stand_in_for_easyblock_hooks(follower: _Follower) -> None:
    """The first releases of EasyBuild 5 lack these hooks, so the run of all steps is taken for the build."""
    run_all_steps = easyblock.EasyBlock.run_all_steps
    before, after = (_chained(name, getattr(follower, name), None) for name in ("pre_easyblock", "post_easyblock"))

    def followed(app: Any, *args: Any, **kwargs: Any) -> Any:
        before(app)
        try:
            return follower.run(app, run_all_steps, app, *args, **kwargs)
        finally:
            after(app)

    easyblock.EasyBlock.run_all_steps = followed


def _install(namespace: Dict[str, Any]) -> None:
    if _CONFIG["offline"]:
        _block_downloads()
    _tee_commands()
    _note_ignored_failures()
    _note_copies()
    _archive_site_hooks()
    # eb logs each hook's arguments, which would put the output of every command in its log twice more.
    eb_hooks._log.addFilter(lambda record: not str(record.msg).startswith("Running '%s' hook function"))
    site, follower = eb_hooks.load_hooks(_CONFIG["site_hooks"]), _Follower()
    if "pre_easyblock_hook" not in eb_hooks.KNOWN_HOOKS:
        _stand_in_for_easyblock_hooks(follower)
    for name in eb_hooks.KNOWN_HOOKS:
        ours = _ours(follower, name[: -len("_hook")])
        if ours or name in site:
            namespace[name] = _chained(name, ours, site.get(name))
    if _CONFIG.get("kept"):
        _sibling("keeper").install(namespace, _CONFIG["kept"], _emit, _stop)


_install(globals())
