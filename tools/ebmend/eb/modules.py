"""The modules tool that eb needs: the site's, or else one that is installed into the cache."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.eb.facts import Site
from ebmend.eb.program import which
from ebmend.errors import EbmendError
from ebmend.progress import Progress

# Where distributions put them. Only a login shell announces them in the environment.
USUAL_PLACES = (
    ("Lmod", "/usr/share/lmod/lmod/libexec/lmod"),
    ("Lmod", "/opt/ohpc/admin/lmod/lmod/libexec/lmod"),
    ("EnvironmentModules", "/usr/share/Modules/libexec/modulecmd.tcl"),
    ("EnvironmentModules", f"/usr/lib/{os.uname().machine}-linux-gnu/modulecmd.tcl"),
    ("EnvironmentModules", "/usr/lib/modulecmd.tcl"),
)


class ModulesTool(NamedTuple):
    name: str
    env: dict[str, str]
    """What eb needs in its environment to use it."""


def find_modules_tool(site: Site, settings: Settings, progress: Progress) -> ModulesTool:
    chosen = site.modules_tool
    if chosen not in (None, "Lmod", "EnvironmentModules"):
        return ModulesTool(str(chosen), {})
    candidates = [("Lmod", place) for place in (os.environ.get("LMOD_CMD"), "lmod")]
    candidates += [("EnvironmentModules", place) for place in (os.environ.get("MODULES_CMD"), "modulecmd.tcl")]
    for name, place in [*candidates, *USUAL_PLACES]:
        if place and chosen in (None, name) and (command := which(place)):
            return _tool(name, command, site)
    if chosen == "Lmod":
        raise EbmendError("eb is configured for Lmod, which is not installed", "set LMOD_CMD, or unset modules-tool")
    return _tool("EnvironmentModules", str(_installed(settings, progress)), site)


def _tool(name: str, command: str, site: Site) -> ModulesTool:
    if name == "Lmod":
        return ModulesTool(name, {"LMOD_CMD": command})
    syntax = {} if site.module_syntax else {"EASYBUILD_MODULE_SYNTAX": "Tcl"}
    return ModulesTool(name, {"MODULES_CMD": command, "EASYBUILD_MODULES_TOOL": name, **syntax})


def _installed(settings: Settings, progress: Progress) -> Path:
    from filelock import FileLock

    prefix = settings.cache_dir / "environment-modules"
    command, finished = prefix / "libexec" / "modulecmd.tcl", prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix.with_suffix(".lock")):
        # Its files hold their own path, so it cannot be installed elsewhere and then moved.
        if not (command.exists() and finished.exists() and finished.read_bytes() == os.fsencode(prefix)):
            if settings.offline:
                hint = "install one, or run once without --offline so that ebmend can"
                raise EbmendError("eb needs Lmod or Environment Modules, and there is neither", hint)
            if re.search(r"""[\s"'$;\\{}\[\]]""", str(prefix)):  # its scripts have the path unquoted
                hint = "set EBMEND_CACHE_DIR to a folder without spaces or quotes in its path, or install Lmod"
                raise EbmendError(f"Environment Modules cannot run from {prefix}", hint)
            shutil.rmtree(prefix, ignore_errors=True)
            _install(prefix, progress)
            # In a long path, the installer leaves it to `env` to find a tclsh, and the machine may have none.
            script = command.read_bytes().partition(b"\n")[2]
            command.write_bytes(b"#!%s\n%s" % (os.fsencode(prefix / "bin" / "tclsh"), script))
            finished.write_bytes(os.fsencode(prefix))
    progress.notice(f"no modules tool was found, so eb uses Environment Modules from {prefix}")
    return command


def _install(prefix: Path, progress: Progress) -> None:
    import asyncio
    import tempfile

    try:
        import rattler
    except ImportError as error:
        hint = "install one, or install ebmend with its `modules` extra, which brings one without root"
        raise EbmendError("eb needs Lmod or Environment Modules, and there is neither", hint) from error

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
