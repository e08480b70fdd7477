"""Which jobs of a build with `--robot` must not run at the same time."""

import itertools
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ebmend import proc
from ebmend.builds.command import Launcher
from ebmend.builds.session import BuildSession
from ebmend.errors import EbmendError

_LISTED = re.compile(r"^ \* \[(.)\] .* \(module: (.+)\)$", re.M)


class JobModules(NamedTuple):
    """The modules that a job uses."""

    used: frozenset[str]
    installed: frozenset[str]
    """Those among them that the job installs."""


def clashes(session: BuildSession) -> dict[Path, list[Path]]:
    """For each recipe, the earlier ones that its job must wait for.

    eb's own locks are not enough, as it does not look again after waiting for one.
    """
    order = session.order
    if not session.eb_info.site.resolves_dependencies or len(order) < 2:
        return {}
    if session.inputs.pull_requests:
        reason = "eb would have to run the pull request here to tell which share a missing dependency"
    else:
        try:
            return waits_for(_ask_eb(session))
        except EbmendError as error:
            reason = error.message
    session.progress.notice(f"the jobs run one after another, since {reason}")
    return {path: [before] for before, path in itertools.pairwise(order)}


def waits_for(jobs: Mapping[Path, JobModules]) -> dict[Path, list[Path]]:
    """Order the jobs, so that none runs while another may install a module that it uses.

    If the first to install a module fails, the next tries again.
    """
    installer: dict[str, Path] = {}
    users: dict[str, list[Path]] = {}
    found = {}
    for path, modules in jobs.items():
        waits = [installer[name] for name in modules.used if name in installer]
        for name in modules.installed:
            waits += users.pop(name, [])
            installer[name] = path
        for name in modules.used - modules.installed:
            users.setdefault(name, []).append(path)
        found[path] = sorted(set(waits))
    return found


def _ask_eb(session: BuildSession) -> dict[Path, JobModules]:
    inputs, progress, found = session.inputs, session.progress, dict[Path, JobModules]()
    with tempfile.TemporaryDirectory(prefix="ebmend-") as scratch:
        options = [*inputs.options, "--dry-run", "--disable-terse", f"--tmpdir={scratch}"]
        site = session.eb_info.site
        launcher = Launcher(
            session.eb_info, session.settings, site, options, session.modules, session.order, Path(scratch)
        )
        try:
            for number, path in enumerate(session.order):
                progress.status("asking eb which dependencies are missing", number, len(session.order))
                done = proc.run(launcher.command(path), env=launcher.environment(Path(scratch)))
                if done.returncode or not (listed := _LISTED.findall(done.stdout)):
                    raise EbmendError(f"eb could not list the dependencies of {path.name}")
                # A job is skipped unless those that it needs have succeeded, and then their modules are there.
                there = {name for other in session.needs(path) if other in found for name in found[other].used}
                installed = frozenset(name for mark, name in listed if mark != "x") - there
                found[path] = JobModules(frozenset(name for _, name in listed), installed)
        finally:
            progress.status(None)
    return found
