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
from ebmend.eb.facts import Facts, Site, load_facts, site_with
from ebmend.eb.modules import find_modules_tool
from ebmend.errors import EbmendError
from ebmend.github.client import GitHub
from ebmend.github.token import HOW_TO_GET_ONE
from ebmend.history import database
from ebmend.progress import SILENT, Progress
from ebmend.report.upload import try_token

State = Literal["ok", "note", "error"]
"""A `note` is about what only some commands need, or what is set up on first use. An `error` stops everyday work."""

_ROOT_ALLOWED = "EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES"
_LITTLE_SPACE = 100 << 20
_PATIENCE = 30
_SLURM = ("sbatch", "squeue", "scancel")


class Item(NamedTuple):
    name: str
    state: State
    found: str
    hint: str | None = None


def examine(settings: Settings, *, ask_github: bool, progress: Progress = SILENT) -> Iterator[Item]:
    def tried(name: str, look: Callable[[], Item]) -> Item:
        progress.status(f"looking at {name}")
        try:
            return look()
        except EbmendError as error:
            return Item(name, "error", error.message, error.hint)
        finally:
            progress.status(None)

    yield Item("ebmend", "ok", f"{__version__}, on Python {platform.python_version()} ({sys.executable})")
    facts = functools.cache(lambda: load_facts(settings))  # where the cache cannot be written, each call starts eb
    eb = tried("eb", lambda: _eb(facts()))
    yield eb
    if eb.state == "ok":
        options = path_options(settings)
        site = site_with(facts().program, options) if options else facts().site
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


def _eb(facts: Facts) -> Item:
    where = "installed with ebmend" if facts.program.bundled else facts.program.command[0]
    return Item("eb", "ok", f"EasyBuild {facts.site.version} ({where})")


def _modules_tool(site: Site, settings: Settings) -> Item:
    try:
        tool = find_modules_tool(site, replace(settings, offline=True), SILENT)
    except EbmendError as error:
        if site.modules_tool == "Lmod":
            raise
        if importlib.util.find_spec("rattler"):
            return Item("modules", "note", error.message, "the first build without --offline installs one")
        hint = "install one, or install ebmend with its `modules` extra, which brings one without root"
        raise EbmendError(error.message, hint) from error
    if not (command := tool.env.get("LMOD_CMD") or tool.env.get("MODULES_CMD")):
        return Item("modules", "ok", f"{tool.name}, as EasyBuild's configuration says; it was not tried")
    hint = "repair it, or name another in LMOD_CMD or MODULES_CMD"
    version = _version([command, "python", "--version"], hint)
    return Item("modules", "ok", f"{tool.name} {version} ({command})")


def _user() -> Item:
    if os.geteuid():
        return Item("user", "ok", "not root")
    if os.environ.get(_ROOT_ALLOWED, "").lower() not in ("", "0", "no", "false"):
        return Item("user", "ok", "root, which eb is told to allow")
    hint = f"build as another user, or set {_ROOT_ALLOWED}=1"
    return Item("user", "note", "root, as whom eb builds only if it is configured to", hint)


def _robot_paths(site: Site) -> Item:
    if present := [path for path in dict.fromkeys([*site.robot_paths, *site.installed_recipes]) if os.path.isdir(path)]:
        return Item("recipes", "ok", ", ".join(present))
    hint = "for the public recipes, `pip install easybuild-easyconfigs` beside eb, or set EASYBUILD_ROBOT_PATHS"
    return Item("recipes", "note", "no robot path, so only a recipe's own repository is searched", hint)


def _folder(name: str, path: Path | str, setting: str, unwritable: State = "error") -> Item:
    """A folder that is not there yet is judged by the one that it would be made in."""
    hint = f"choose another folder with {setting}"
    nearest = next(place for place in (Path(path), *Path(path).absolute().parents) if os.path.lexists(place))
    if not os.path.isdir(nearest):
        return Item(name, "error", f"{nearest} is not a folder", hint)
    if not os.access(nearest, os.W_OK | os.X_OK):
        return Item(name, unwritable, f"{path} cannot be {'written' if nearest == Path(path) else 'made'}", hint)
    free = shutil.disk_usage(nearest).free
    if free < _LITTLE_SPACE:
        return Item(name, "error", f"{path} has {free >> 20} MiB free", f"make room, or {hint}")
    return Item(name, "ok", f"{path} ({free / (1 << 30):,.1f} GiB free)")


def _software(site: Site) -> Item:
    item = _folder("software", site.install_path, "EASYBUILD_INSTALLPATH")
    if item.state == "ok" and not is_shell_safe(site.install_path):
        return Item("software", "note", f"{site.install_path}: {UNQUOTED}", "choose a path without spaces or quotes")
    return item


def _history(settings: Settings) -> Item:
    path = database.history_file(settings.data_dir)
    with database.transaction(path, patience=_PATIENCE):
        return Item("history", "ok", str(path) if path.exists() else "none yet; the first build starts it")


def _patch() -> Item:
    hint = "install GNU patch; eb needs it to build any recipe with patches"
    said = proc.run(["patch", "--version"], timeout=_PATIENCE, hint=hint).stdout.partition("\n")[0]
    if not said.startswith("GNU patch"):
        return Item("patch", "note", "`patch` is not GNU patch, so eb may not agree with `check`", "install that")
    return Item("patch", "ok", said)


def _git() -> Item:
    hint = "install a recent git; `series`, `pr`, --from-pr and --changed need it"
    if not shutil.which("git"):
        return Item("git", "note", "not on PATH", hint)
    try:
        vcs.check_version()
    except EbmendError as error:
        return Item("git", "note", error.message, hint)
    return Item("git", "ok", ".".join(map(str, vcs.version())))


def _token(ask_github: bool) -> Item:
    github = GitHub.connect()
    if not github.token:
        return Item("token", "note", "none for GitHub; uploads, `pr` and the bot need one", HOW_TO_GET_ONE)
    if not ask_github:
        return Item("token", "ok", f"from {github.token.source}; --github tries it")
    try_token(github, to_comment=True)
    return Item("token", "ok", f"from {github.token.source}, for {github.user['login']} on {github.url}")


def _slurm() -> Item:
    hint = "only --runner slurm and the bot's Slurm targets need it; use a login node, or load its module"
    if missing := [name for name in _SLURM if not shutil.which(name)]:
        return Item("slurm", "note", f"not on PATH: {', '.join(missing)}", hint)
    try:
        version = _version(["sbatch", "--version"], hint)
        done = proc.run(["squeue", "--noheader", f"--user={os.getuid()}"], timeout=_PATIENCE)
    except EbmendError as error:
        return Item("slurm", "note", error.message, "check that `squeue` works")
    if done.returncode:
        return Item("slurm", "note", f"{version} does not answer: {_last_line(done.stderr)}", "check `squeue`")
    return Item("slurm", "ok", f"{version}, and its controller answers")


def _version(command: Sequence[str], hint: str) -> str:
    done = proc.run(command, timeout=_PATIENCE, hint=hint)
    if done.returncode or not (found := re.search(r"\d+(\.\d+)+", done.stderr + done.stdout)):
        raise EbmendError(f"{command[0]} does not work: {_last_line(done.stderr + done.stdout)}", hint)
    return found[0]


def _last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:200] or "it printed nothing"
