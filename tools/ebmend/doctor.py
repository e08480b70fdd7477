"""What this machine has of what ebmend needs, and how to get the rest. Nothing is installed or downloaded."""

import functools
import importlib.util
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from ebmend import __version__, proc, vcs
from ebmend.builds.command import UNQUOTED, is_shell_safe, path_options
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, SiteConfiguration, load_eb_info, site_with
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import HOW_TO_GET_ONE
from ebmend.history import database
from ebmend.progress import SILENT, Progress
from ebmend.publish.upload import try_token

DiagnosisState = Literal["ok", "note", "error"]
"""A `note` is about what only some commands need, or what is set up on first use. An `error` stops everyday work."""

_ROOT_ALLOWED = "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"
_LITTLE_SPACE = 100 << 20
_PATIENCE = 30
_SLURM = ("sbatch", "squeue", "scancel")


class MachineState(NamedTuple):
    """One thing that ebmend needs, and what this machine has of it."""

    name: str
    state: DiagnosisState
    found: str
    hint: str | None = None


def examine(settings: Settings, *, ask_github: bool, progress: Progress = SILENT) -> Iterator[MachineState]:
    """Look at each thing that ebmend needs."""

    def tried(name: str, look: Callable[[], MachineState]) -> MachineState:
        progress.status(f"looking at {name}")
        try:
            return look()
        except EbmendError as error:
            return MachineState(name, "error", error.message, error.hint)
        finally:
            progress.status(None)

    yield MachineState("ebmend", "ok", f"{__version__}, on Python {platform.python_version()} ({sys.executable})")
    eb_info = functools.cache(lambda: load_eb_info(settings))  # where the cache cannot be written, each call starts eb
    eb = tried("eb", lambda: _eb(eb_info()))
    yield eb
    if eb.state == "ok":
        options = path_options(settings)
        site = site_with(eb_info().program, options) if options else eb_info().site
        yield tried("modules", lambda: _modules_tool(site, settings))
        yield _user()
        yield _robot_paths(site)
        yield _folder("sources", site.source_paths[0], "--sourcepath or EASYBUILD_SOURCEPATH", unwritable="note")
        yield _folder("builds", site.build_path, "EASYBUILD_BUILDPATH")
        yield _software(site)
    yield _folder("cache", settings.cache_dir, "EBMEND_CACHE_DIR", unwritable="note")
    yield _folder("data", settings.data_dir, "EBMEND_DATA_DIR", unwritable="note")
    yield tried("history", lambda: _history(settings))
    yield tried("patch", _patch)
    yield tried("git", _git)
    yield tried("token", lambda: _token(ask_github))
    yield tried("slurm", _slurm)


def _eb(eb_info: EasyBuildInfo) -> MachineState:
    where = "installed with ebmend" if eb_info.program.bundled else eb_info.program.command[0]
    return MachineState("eb", "ok", f"EasyBuild {eb_info.site.version} ({where})")


def _modules_tool(site: SiteConfiguration, settings: Settings) -> MachineState:
    try:
        tool = find_modules_tool(site, replace(settings, offline=True), SILENT)
    except EbmendError as error:
        if site.modules_tool == "Lmod":
            raise
        if importlib.util.find_spec("rattler"):
            return MachineState("modules", "note", error.message, "the first build without --offline installs one")
        hint = "install one, or install ebmend with its `modules` extra, which brings one without root"
        raise EbmendError(error.message, hint) from error
    if not (command := tool.env.get("LMOD_CMD") or tool.env.get("MODULES_CMD")):
        return MachineState("modules", "ok", f"{tool.name}, as EasyBuild's configuration says; it was not tried")
    hint = "repair it, or name another in LMOD_CMD or MODULES_CMD"
    version = _version([command, "python", "--version"], hint)
    return MachineState("modules", "ok", f"{tool.name} {version} ({command})")


def _user() -> MachineState:
    if os.geteuid():
        return MachineState("user", "ok", "not root")
    if os.environ.get(_ROOT_ALLOWED, "").lower() not in ("", "0", "no", "false"):
        return MachineState("user", "ok", "root, which eb is told to allow")
    hint = f"build as another user, or set {_ROOT_ALLOWED}=1"
    return MachineState("user", "note", "root, as whom eb builds only if it is configured to", hint)


def _robot_paths(site: SiteConfiguration) -> MachineState:
    if present := [path for path in dict.fromkeys([*site.robot_paths, *site.installed_recipes]) if os.path.isdir(path)]:
        return MachineState("recipes", "ok", ", ".join(present))
    hint = "for the public recipes, `pip install easybuild-easyconfigs` beside eb, or set EASYBUILD_ROBOT_PATHS"
    return MachineState("recipes", "note", "no robot path, so only a recipe's own repository is searched", hint)


def _folder(name: str, path: Path | str, setting: str, unwritable: DiagnosisState = "error") -> MachineState:
    """A folder that is not there yet is judged by the one that it would be made in."""
    hint = f"choose another folder with {setting}"
    nearest = next(place for place in (Path(path), *Path(path).absolute().parents) if os.path.lexists(place))
    if not os.path.isdir(nearest):
        return MachineState(name, "error", f"{nearest} is not a folder", hint)
    if not os.access(nearest, os.W_OK | os.X_OK):
        return MachineState(
            name, unwritable, f"{path} cannot be {'written' if nearest == Path(path) else 'made'}", hint
        )
    free = shutil.disk_usage(nearest).free
    if free < _LITTLE_SPACE:
        return MachineState(name, "error", f"{path} has {free >> 20} MiB free", f"make room, or {hint}")
    return MachineState(name, "ok", f"{path} ({free / (1 << 30):,.1f} GiB free)")


def _software(site: SiteConfiguration) -> MachineState:
    item = _folder("software", site.install_path, "EASYBUILD_INSTALLPATH")
    if item.state == "ok" and not is_shell_safe(site.install_path):
        return MachineState(
            "software", "note", f"{site.install_path}: {UNQUOTED}", "choose a path without spaces or quotes"
        )
    return item


def _history(settings: Settings) -> MachineState:
    path = database.history_file(settings.data_dir)
    with database.transaction(path, patience=_PATIENCE):
        return MachineState("history", "ok", str(path) if path.exists() else "none yet; the first build starts it")


def _patch() -> MachineState:
    hint = "install GNU patch; eb needs it to build any recipe with patches"
    said = proc.run(["patch", "--version"], timeout=_PATIENCE, hint=hint).stdout.partition("\n")[0]
    if not said.startswith("GNU patch"):
        return MachineState(
            "patch", "note", "`patch` is not GNU patch, so eb may not agree with `check`", "install that"
        )
    return MachineState("patch", "ok", said)


def _git() -> MachineState:
    hint = "install a recent git; `series`, `pr`, --from-pr and --changed need it"
    if not shutil.which("git"):
        return MachineState("git", "note", "not on PATH", hint)
    try:
        vcs.check_version()
    except EbmendError as error:
        return MachineState("git", "note", error.message, hint)
    return MachineState("git", "ok", ".".join(map(str, vcs.version())))


def _token(ask_github: bool) -> MachineState:
    github = GitHub.connect()
    if not github.token:
        return MachineState("token", "note", "none for GitHub; uploads, `pr` and the bot need one", HOW_TO_GET_ONE)
    if not ask_github:
        return MachineState("token", "ok", f"from {github.token.source}; --github tries it")
    try_token(github, to_comment=True)
    return MachineState("token", "ok", f"from {github.token.source}, for {github.user.login} on {github.url}")


def _slurm() -> MachineState:
    hint = "only --runner slurm and the bot's Slurm targets need it; use a login node, or load its module"
    if missing := [name for name in _SLURM if not shutil.which(name)]:
        return MachineState("slurm", "note", f"not on PATH: {', '.join(missing)}", hint)
    try:
        version = _version(["sbatch", "--version"], hint)
        done = proc.run(["squeue", "--noheader", f"--user={os.getuid()}"], timeout=_PATIENCE)
    except EbmendError as error:
        return MachineState("slurm", "note", error.message, "check that `squeue` works")
    if done.returncode:
        return MachineState("slurm", "note", f"{version} does not answer: {_last_line(done.stderr)}", "check `squeue`")
    return MachineState("slurm", "ok", f"{version}, and its controller answers")


def _version(command: Sequence[str], hint: str) -> str:
    done = proc.run(command, timeout=_PATIENCE, hint=hint)
    if done.returncode or not (found := re.search(r"\d+(\.\d+)+", done.stderr + done.stdout)):
        raise EbmendError(f"{command[0]} does not work: {_last_line(done.stderr + done.stdout)}", hint)
    return found[0]


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:200] or "it printed nothing"
