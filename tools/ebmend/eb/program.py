"""Which `eb` to run, and how."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.errors import EbmendError

HOOKS = Path(__file__).parent / "inside"
_NAMING_RECIPES = ("EASYBUILD_ROBOT", "EASYBUILD_CONFIGFILES", "EBROOTEASYBUILD")
_GITHUB_TOKEN = re.compile(r"(\w+_)?(GITHUB|GH)_(\w+_)?(TOKEN|PAT)(_\w+)?|ACTIONS_\w+_TOKEN", re.I)
_UNUSED = re.compile(r"EBMEND_\w+|PWD|OLDPWD|_")


class EbProgram(NamedTuple):
    """How to start an `eb`."""

    command: tuple[str, ...]
    env: dict[str, str]
    """What it needs in its environment."""
    bundled: bool


def without_tokens(environment: Mapping[str, str]) -> dict[str, str]:
    """eb runs recipes as code, so it gets no token for GitHub, nor a variable that holds a copy of one."""
    tokens = {name: value.strip() for name, value in environment.items() if _GITHUB_TOKEN.fullmatch(name)}
    telling = [token for token in tokens.values() if len(token) >= 16 and "/" not in token]
    return {
        name: value
        for name, value in environment.items()
        if name not in tokens and not any(token in value for token in telling)
    }


def environment_for(program: EbProgram, environment: Mapping[str, str]) -> dict[str, str]:
    """eb stops at any variable that its locale cannot spell, so it is spared those that it has no use for."""
    kept = without_tokens(environment).items()
    return {name: value for name, value in kept if value.isascii() or not _UNUSED.fullmatch(name)} | program.env


def can_spell(text: str, encoding: str) -> bool:
    """Whether a name from the system is text in this encoding."""
    try:
        os.fsencode(text).decode(encoding)
    except (UnicodeError, LookupError):
        return False
    return True


def locale_fault(error: str, environment: Mapping[str, str], names: Sequence[str]) -> EbmendError | None:
    """The true cause, if eb ended with `error` because it writes its environment and its paths down as text."""
    if not (found := re.search(r"UnicodeEncodeError: '([\w-]+)' codec", error)):
        return None
    suspects = [
        *((f"the variable {name}", name + value, "unset the variable") for name, value in sorted(environment.items())),
        *((f"the path {name}", name, "use a folder with a plain name") for name in names),
    ]
    for what, text, remedy in suspects:
        if not can_spell(text, "utf-8"):
            return EbmendError(f"eb cannot work with {what}, which is not UTF-8", remedy)
        if not can_spell(text, found[1]):
            message = f"eb cannot work with {what}, which is not {found[1].upper()} as the locale requires"
            return EbmendError(message, f"use a UTF-8 locale, as with LC_ALL=C.UTF-8, or {remedy}")
    return None


def which(name: str) -> str | None:
    """Like `shutil.which`, whose import alone takes longer than the search."""
    places = [name] if "/" in name else [os.path.join(folder, name) for folder in os.get_exec_path() if folder]
    return next((os.path.abspath(p) for p in places if os.access(p, os.X_OK) and os.path.isfile(p)), None)


def own_eb() -> str:
    """The path of the `eb` that was installed with ebmend."""
    return os.path.join(os.path.dirname(sys.executable), "eb")


def may_have_recipes(settings: Settings) -> bool:
    """Whether eb's robot path may have recipes, as far as that can be told without starting eb."""
    if settings.robot_paths or any(name.startswith(_NAMING_RECIPES) for name in os.environ):
        return True
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    configuration = [f"{home}/easybuild/config.cfg", "/etc/easybuild.d"]
    configuration += (f"{root}/easybuild.d" for root in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"))
    prefix = os.path.dirname(os.path.dirname(which(settings.eb or "eb") or own_eb()))
    return any(map(os.path.exists, [*configuration, f"{prefix}/easybuild/easyconfigs"]))


def find_program(settings: Settings) -> EbProgram:
    """The configured `eb`, else the one on `PATH`, else the one that was installed with ebmend."""
    found = which(settings.eb or "eb")
    if settings.eb and not found:
        raise EbmendError(f"EBMEND_EB is {settings.eb}, which is not a program", "point it at eb, or unset it")
    own = own_eb()
    if found and (found != own or settings.eb):
        # In a virtual environment that is not active, eb cannot find its own Python.
        python = Path(found).with_name("python")
        in_venv = python.exists() and (python.parents[1] / "pyvenv.cfg").exists() and "EB_PYTHON" not in os.environ
        return EbProgram((found,), {"EB_PYTHON": str(python)} if in_venv else {}, bundled=False)
    # This is what the `eb` script comes down to. -P keeps an `easybuild/` in the current folder from being imported.
    env = {"EB_SCRIPT_PATH": own, "FANCYLOGGER_IGNORE_MPI4PY": "1"}
    return EbProgram((sys.executable, "-P", "-m", "easybuild.main"), env, bundled=True)
