"""The options with which to build again as a report's build did.

A report may be a stranger's, and some of eb's options run code. So only options that say where and how to build are
taken over, and only from a report of this host.
"""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ebmend.config import Settings
from ebmend.report.saved import Report

_SETTINGS = {"--prefix": "prefix", "--sourcepath": "sourcepath", "--robot-paths": "robot_paths"}
_PATHS = {*_SETTINGS, "--buildpath", "--installpath", "--tmpdir"}
_WORDS = {"--parallel", "--max-parallel", "--filter-deps", "--hide-deps", "--cuda-compute-capabilities", "--optarch"}
_WORDS |= {"--modules-tool", "--module-syntax", "--module-naming-scheme", "--accept-eula-for"}
_FLAGS = {"--robot", "-r", "--rpath", "--disable-rpath", "--ignore-test-failure", "--ignore-osdeps", "--debug", "-d"}
_IMPLIED = {"--rebuild", "--force", "-f"}
_PLAIN = re.compile(r"[\w@+=.,:/-]*")


class Repeat(NamedTuple):
    settings: Settings
    options: list[str]
    """For eb."""
    left_out: list[str]

    @property
    def flags(self) -> list[str]:
        """The settings, as `ebmend build` takes them."""
        values = ((flag, getattr(self.settings, name)) for flag, name in _SETTINGS.items())
        return [f"{flag}={value}" for flag, value in values if value is not None] + [
            "--offline"
        ] * self.settings.offline


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        yield name, value if equals else next(rest, "") if name in _PATHS | _WORDS else None


def repeat_of(report: Report, settings: Settings, options: Sequence[str]) -> Repeat:
    """`settings` and `options` are the user's own, which go before the report's."""
    try:
        words = shlex.split(report["command"])
    except ValueError:
        words = []
    cut = words.index("--") if "--" in words else len(words)
    if report["host"]["name"] != os.uname().nodename:
        return Repeat(settings, [*options, "--rebuild"], words[cut + 1 :])
    directory = report.get("directory") or os.getcwd()

    def absolute(paths: str) -> str:
        return ":".join(path and os.path.normpath(os.path.join(directory, path)) for path in paths.split(":"))

    # The build path may have come from the environment, and its length can decide a test.
    is_elsewhere = settings.prefix or not _is_usable(report["host"]["build_path"])
    taken, left_out = [] if is_elsewhere else [f"--buildpath={report['host']['build_path']}"], []
    for name, value in _pairs(words[:cut]):
        if name in _SETTINGS and value and _is_usable(value) and getattr(settings, _SETTINGS[name]) is None:
            settings = replace(settings, **{_SETTINGS[name]: absolute(value)})  # type: ignore[arg-type]
    for name, value in _pairs(words[cut + 1 :]):
        if value is None and name in _FLAGS:
            taken.append(name)
        elif value is not None and name in _PATHS | {"--robot"} and _is_usable(value):
            taken.append(f"{name}={absolute(value)}")
        elif value is not None and name in _WORDS and _PLAIN.fullmatch(value):
            taken.append(f"{name}={value}")
        elif name not in _IMPLIED:
            left_out.append(name if value is None else f"{name}={value}")
    return Repeat(settings, [*dict.fromkeys(taken), *options, "--rebuild"], left_out)


def _is_usable(path: str) -> bool:
    return bool(_PLAIN.fullmatch(path.replace(" ", "")))
