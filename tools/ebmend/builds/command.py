"""The command line and environment for eb."""

import glob
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.config import Settings
from ebmend.eb.info import EasyBuildInfo, SiteConfiguration
from ebmend.eb.modules import ModulesTool
from ebmend.eb.program import HOOKS, environment_for
from ebmend.errors import EbmendError
from ebmend.recipe.search import robot_paths

# The package managers that builds call have each their own switch.
_OFFLINE = {
    "GIT_ALLOW_PROTOCOL": "file",
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "CONDA_OFFLINE": "true",
    "JULIA_PKG_OFFLINE": "true",
    "HF_HUB_OFFLINE": "1",
}
_SHELL_SAFE = re.compile(r"[\w@+=./-]*")
UNQUOTED = "eb does not quote the install path in commands, and this one needs quotes"
_UNSUPPORTED = {
    "--easystack": "eb would build what that file lists, and pass over the recipes that were named",
    "--job": "eb would build in jobs that ebmend cannot follow",
    "--upload-test-report": "eb's own report would publish the whole environment",
}


def is_shell_safe(path: str) -> bool:
    """Whether a path needs no quotes in a shell."""
    return bool(_SHELL_SAFE.fullmatch(path))


def check_options(options: Sequence[str]) -> None:
    """Refuse those of eb's options that ebmend cannot follow a build with."""
    for option in (option.partition("=")[0] for option in options):
        if reason := _UNSUPPORTED.get(option):
            hint = "take it out of eb's options and settings, or run eb itself"
            raise EbmendError(f"{option} cannot be passed to eb: {reason}", hint)


class Launcher(NamedTuple):
    """Makes the command line and the environment with which eb builds a recipe."""

    eb_info: EasyBuildInfo
    settings: Settings
    site: SiteConfiguration
    """With the options applied."""
    options: Sequence[str]
    modules: ModulesTool
    recipes: Sequence[Path]
    scratch: Path
    easyblocks: Sequence[Path] = ()
    kept: Mapping[str, Any] | None = None
    """What the hooks are to know about keeping and resuming the build, and about its shards."""

    def alias(self, folder: str) -> str:
        """eb puts paths into shell commands unquoted, so it gets a link in place of a folder with an awkward name."""
        if is_shell_safe(folder) or not is_shell_safe(str(self.scratch)):
            return folder
        link = self.scratch / fs.key_of(folder)[:12]
        if not link.is_symlink():
            link.symlink_to(folder)
        return str(link)

    def links(self) -> dict[str, str]:
        """The folder that each alias stands for."""
        return {str(path): os.readlink(path) for path in self.scratch.iterdir() if path.is_symlink()}

    def real(self, path: str) -> Path:
        """Undo `alias`."""
        if not Path(path).parent.is_relative_to(self.scratch):
            return Path(path)
        link, *rest = Path(path).relative_to(self.scratch).parts
        return Path(os.readlink(self.scratch / link), *rest)

    def command(self, recipe: Path) -> list[str]:
        """The command that builds this recipe."""

        def joined(folders: Sequence[str]) -> str:
            return ":".join(map(self.alias, folders))

        site, recipe = self.site, Path(os.path.abspath(recipe))
        command = [*self.eb_info.program.command, *path_options(self.settings), *self.options]
        # The last use of an option counts, and `site` already has what the earlier ones say.
        command.append(f"--robot-paths={joined(robot_paths([recipe, *self.recipes], site, self.settings))}")
        if self.settings.staged and site.resolves_dependencies:  # eb puts the paths of --robot before all others
            command.append(f"--robot={joined(robot_paths([recipe, *self.recipes], site, self.settings))}")
        if self.easyblocks:  # of two with one name, eb takes the first
            patterns = [glob.escape(f"{self.alias(str(path.parent))}/{path.name}") for path in self.easyblocks]
            command.append(f"--include-easyblocks={','.join([*patterns, *site.included_easyblocks])}")
        for name, folders in (("sourcepath", site.source_paths), ("buildpath", [site.build_path])):
            if joined(folders) != ":".join(folders):
                Path(folders[0]).mkdir(parents=True, exist_ok=True)
                command.append(f"--{name}={joined(folders)}")
        # eb's rich style wraps lines, and a secret that is cut in two could not be masked.
        command.append("--output-style=no_color")
        return [*command, f"--hooks={HOOKS / 'hooks.py'}", f"{self.alias(str(recipe.parent))}/{recipe.name}"]

    def environment(self, folder: Path, output: Path | None = None, broken: Iterable[Path] = ()) -> dict[str, str]:
        """eb's environment. Its hooks write to `folder` and `output`, and stop it before it tries a `broken` recipe."""
        hooks = {
            "folder": str(folder),
            "output": str(output or os.devnull),
            "site_hooks": self.site.hooks,
            "kept": self.kept,
            "offline": self.settings.offline,
            "unsupported": list(_UNSUPPORTED),
            "broken": [os.path.realpath(path) for path in broken],
        }
        return {
            **environment_for(self.eb_info.program, os.environ),
            **self.modules.env,
            **(_OFFLINE if self.settings.offline else {}),
            "EBMEND_HOOKS": json.dumps(hooks),
        }


def path_options(settings: Settings) -> list[str]:
    """The settings that eb takes too, as its options."""
    values = {"prefix": settings.prefix, "sourcepath": settings.sourcepath, "robot-paths": settings.robot_paths}
    return [f"--{name}={value}" for name, value in values.items() if value is not None]
