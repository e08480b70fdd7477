"""The modules tool that eb needs: the site's, or else one that is installed into the cache."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.eb.info import SiteConfiguration
from ebmend.eb.program import which
from ebmend.errors import EbmendError, describe
from ebmend.progress import Progress

_NEITHER = "eb needs Lmod or Environment Modules, and there is neither"
# Where distributions put them. Only a login shell announces them in the environment.
USUAL_PLACES = (
    ("Lmod", "/usr/share/lmod/lmod/libexec/lmod"),
    ("Lmod", "/opt/ohpc/admin/lmod/lmod/libexec/lmod"),
    ("EnvironmentModules", "/usr/share/Modules/libexec/modulecmd.tcl"),
    ("EnvironmentModules", f"/usr/lib/{os.uname().machine}-linux-gnu/modulecmd.tcl"),
    ("EnvironmentModules", "/usr/lib/modulecmd.tcl"),
)


class ModulesTool(NamedTuple):
    """Lmod or Environment Modules, without which eb cannot build."""

    name: str
    env: dict[str, str]
    """What eb needs in its environment to use it."""


def find_modules_tool(site: SiteConfiguration, settings: Settings, progress: Progress) -> ModulesTool:
    """The site's modules tool, else one on this machine, else one that is installed into the cache."""
    chosen = site.modules_tool
    if chosen not in (None, "Lmod", "EnvironmentModules"):
        return ModulesTool(str(chosen), {})
    home = os.environ.get("MODULESHOME")
    # What the login shell announces comes first: eb refuses a tool that is not the one behind `module`.
    candidates = [
        ("Lmod", os.environ.get("LMOD_CMD")),
        ("EnvironmentModules", os.environ.get("MODULES_CMD")),
        ("EnvironmentModules", home and f"{home}/libexec/modulecmd.tcl"),
        ("Lmod", "lmod"),
        ("EnvironmentModules", "modulecmd.tcl"),
    ]
    for name, place in [*candidates, *USUAL_PLACES]:
        if place and chosen in (None, name) and (command := which(place)):
            return _tool(name, command, site)
    if chosen == "Lmod":
        raise EbmendError("eb is configured for Lmod, which is not installed", "set LMOD_CMD, or unset modules-tool")
    return _tool("EnvironmentModules", str(_installed(settings, progress)), site)


def _tool(name: str, command: str, site: SiteConfiguration) -> ModulesTool:
    if name == "Lmod":
        return ModulesTool(name, {"LMOD_CMD": command})
    syntax = {} if site.module_syntax else {"EASYBUILD_MODULE_SYNTAX": "Tcl"}
    return ModulesTool(name, {"MODULES_CMD": command, "EASYBUILD_MODULES_TOOL": name, **syntax})


def _installed(settings: Settings, progress: Progress) -> Path:
    prefix = settings.cache_dir / "environment-modules"
    command, finished = prefix / "libexec" / "modulecmd.tcl", prefix / ".complete"

    def is_ready() -> bool:
        # Its files hold their own path, so it cannot be installed elsewhere and then moved.
        return os.path.exists(command) and os.path.exists(finished) and finished.read_bytes() == os.fsencode(prefix)

    if not is_ready():
        if settings.offline:
            raise EbmendError(_NEITHER, "install one, or run once without --offline so that ebmend can")
        if re.search(r"""[\s"'$;\\{}\[\]]""", str(prefix)):  # its scripts have the path unquoted
            hint = "set EBMEND_CACHE_DIR to a folder without spaces or quotes in its path, or install Lmod"
            raise EbmendError(f"Environment Modules cannot run from {prefix}", hint)
        try:
            prefix.parent.mkdir(parents=True, exist_ok=True)
            with fs.file_lock(prefix.with_suffix(".lock")):
                if not is_ready():
                    shutil.rmtree(prefix, ignore_errors=True)
                    _install(prefix, progress)
                    # In a long path, the installer leaves it to `env` to find a tclsh, and the machine may have none.
                    script = command.read_bytes().partition(b"\n")[2]
                    command.write_bytes(b"#!%s\n%s" % (os.fsencode(prefix / "bin" / "tclsh"), script))
                    finished.write_bytes(os.fsencode(prefix))
        except OSError as error:
            hint = "set EBMEND_CACHE_DIR to a folder that can be written, or install Lmod"
            raise EbmendError(f"cannot install Environment Modules: {describe(error)}", hint) from error
    progress.notice(f"no modules tool was found, so eb uses Environment Modules from {prefix}")
    return command


def _install(prefix: Path, progress: Progress) -> None:
    import asyncio
    import tempfile

    try:
        import rattler
    except ImportError as error:
        hint = "install one, or install ebmend with its `modules` extra, which brings one without root"
        raise EbmendError(_NEITHER, hint) from error

    async def install(scratch: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            ["environment-modules"],
            gateway=rattler.Gateway(cache_dir=scratch / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=prefix, cache_dir=scratch / "packages", show_progress=False)

    progress.notice("installing Environment Modules from conda-forge")
    with tempfile.TemporaryDirectory(dir=prefix.parent) as scratch:
        try:
            asyncio.run(install(Path(scratch)))
        except Exception as error:  # rattler's errors have no common base
            hint = "check the network and the proxy settings, or install Lmod"
            raise EbmendError(f"cannot install Environment Modules: {error}", hint) from error
