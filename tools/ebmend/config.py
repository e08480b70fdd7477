"""What the user asked for, through flags and `EBMEND_*` variables, as one frozen value."""

import contextlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ebmend.errors import EbmendError


@dataclass(frozen=True, slots=True)
class Settings:
    """The flags and variables that every command honours."""

    cache_dir: Path
    offline: bool = False
    eb: str | None = None
    """The `eb` to use, in place of the one on `PATH`."""
    prefix: str | None = None
    sourcepath: str | None = None
    robot_paths: str | None = None
    arch: str | None = None
    """Read recipes as on this architecture, in place of the host's."""
    staged: tuple[str, ...] = ()
    """The folders of pull requests, which come first on the robot path."""

    @classmethod
    def load(
        cls,
        *,
        offline: bool = False,
        prefix: str | None = None,
        sourcepath: str | None = None,
        robot_paths: str | None = None,
        arch: str | None = None,
    ) -> "Settings":
        """Flags, with the environment filling in the rest."""
        return cls(
            cache_dir=_folder("EBMEND_CACHE_DIR", "user_cache_dir"),
            offline=offline or os.environ.get("EBMEND_OFFLINE", "").lower() not in ("", "0", "false", "no", "off"),
            eb=os.environ.get("EBMEND_EB") or None,
            prefix=prefix,
            sourcepath=sourcepath,
            robot_paths=robot_paths,
            arch=arch,
        )

    @property
    def data_dir(self) -> Path:
        return _folder("EBMEND_DATA_DIR", "user_data_dir")


def kept_root(data_dir: Path) -> Path:
    """The folder with the records of kept builds. It is absent until one is kept."""
    return data_dir / "kept"


def _folder(variable: str, default: str) -> Path:
    with contextlib.suppress(RuntimeError):  # `~` cannot be expanded
        if value := os.environ.get(variable):
            return Path(value).expanduser().absolute()
        import platformdirs

        if (folder := Path(getattr(platformdirs, default)("ebmend"))).is_absolute():
            return folder
    raise EbmendError("this user has no home folder", "set HOME, or EBMEND_CACHE_DIR and EBMEND_DATA_DIR")


def site_data_files(topic: str, more: Sequence[Path] = ()) -> list[Path]:
    """A site's TOML files: `more`, those that `EBMEND_<TOPIC>` names, then the user's and the system's."""
    named = [Path(path) for path in os.environ.get(f"EBMEND_{topic.upper()}", "").split(":") if path]
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    roots = filter(None, (home, *os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")))
    places = [*more, *named, *filter(Path.is_dir, (Path(root, "ebmend", topic) for root in roots))]
    return [file for place in places for file in (sorted(place.glob("*.toml")) if place.is_dir() else [place])]


def seconds_in(duration: str) -> float | None:
    """A duration such as `90s`, `1h30m` or `2d`, or None if it is not one. A bare number is minutes, as for Slurm."""
    units, number = {"s": 1, "m": 60, "": 60, "h": 3600, "d": 86400}, r"[0-9]+(?:\.[0-9]+)?"
    if not re.fullmatch(rf"{number}|(?:{number} *[smhd] *)+", duration):
        return None
    return sum(float(count) * units[unit] for count, unit in re.findall(rf"({number}) *([smhd]?)", duration))


def cpu_count() -> int:
    """The CPUs this process may use, which in a batch job are fewer than the node has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
