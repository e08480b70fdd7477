"""The request with which to build again as a report's build did.

A report may be a stranger's, and some options run code. The user's own request, which its seal proves, is repeated in
full. Of any other, only options that say where and how to build are taken over, and only from a report of this host.
"""

import itertools
import os
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ebmend.builds.seal import is_own
from ebmend.config import Settings
from ebmend.masking import MASK
from ebmend.report.model import BuildRequest, Report

_SETTINGS = ("prefix", "sourcepath", "robot_paths")
_SAFE_PATHS = {"--prefix", "--sourcepath", "--robot-paths", "--buildpath", "--installpath", "--tmpdir"}
_SAFE_WORDS = {"--parallel", "--max-parallel", "--filter-deps", "--hide-deps", "--cuda-compute-capabilities"}
_SAFE_WORDS |= {"--optarch", "--modules-tool", "--module-syntax", "--module-naming-scheme", "--accept-eula-for"}
_SAFE_FLAGS = {
    "--robot",
    "-r",
    "--rpath",
    "--disable-rpath",
    "--ignore-test-failure",
    "--ignore-osdeps",
    "--debug",
    "-d",
}
_CODE_PATHS = {"--hooks", "--configfiles", "--include-easyblocks", "--include-toolchains"}
_IMPLIED = {"--rebuild", "--force", "-f"}
_SKIPPING = {
    "test": ("--skip-test-step",),
    "sanitycheck": ("--skip-sanity-check",),
    "extensions": ("--skip-extensions",),
    "testcases": ("--skip-test-cases", "-t"),
    "checksums": ("--ignore-checksums",),
    "build": ("--skip", "-k"),
}
"""The options that lead to each of a build's `skipped_steps`."""
_PLAIN = re.compile(r"[\w@+=.,:/-]*")


class RepeatedRequest(NamedTuple):
    """A request without its recipes, and what it lacks of the report's."""

    request: BuildRequest
    left_out_options: list[str]
    """Of eb."""
    left_out_flags: list[str]
    """Of `ebmend build`."""


def repeat_request(report: Report, settings: Settings, options: Sequence[str]) -> RepeatedRequest:
    """What can safely be repeated of the report's request. The user's `settings` and `options` override it."""
    old, directory = report.request or _request_in(report.command), report.directory or os.getcwd()
    own, is_local = is_own(old, directory, settings.data_dir), report.host.name == os.uname().nodename
    paths = {}
    for name in _SETTINGS:
        path, stored = getattr(settings, name), getattr(old, name)
        is_taken = path is None and stored and (own or (is_local and _is_plain_path(stored)))
        paths[name] = _absolute(stored, directory) if is_taken else path

    # The build path may have come from the environment, and its length can decide a test.
    has_build_path = is_local and not settings.prefix and _is_plain_path(report.host.build_path)
    taken, left_out = [f"--buildpath={report.host.build_path}"] if has_build_path else [], []
    for name, value in _options(old.eb_options):
        word = name if value is None else f"{name}={value}"
        if name in _IMPLIED:
            continue
        if MASK.decode() in word or not (own or (is_local and _is_safe(name, value))):
            left_out.append(word)
            continue
        if value and name in _SAFE_PATHS | _CODE_PATHS | {"--robot"}:
            word = f"{name}={_absolute(value, directory, ',' if name in _CODE_PATHS else ':')}"
        # Each rebuild would add the build path once more.
        taken = [*(other for other in taken if other != word or name != "--buildpath"), word]

    flags = [f"--from-pr={pull}" for pull in old.from_pr]  # the recipes that were mended are the user's own copies
    if not own:
        flags += [f"--include-easyblocks-from-pr={pull}" for pull in old.easyblocks_from_pr]
        flags += [f"--runner={old.runner}"] if old.runner != "local" else []
    request = replace(
        old if own else BuildRequest(),
        recipes=(),
        from_pr=(),
        seal=None,
        resume=None,
        tests="affected",
        offline=settings.offline or old.offline,
        eb_options=(*taken, *options, "--rebuild"),
        prefix=paths["prefix"],
        sourcepath=paths["sourcepath"],
        robot_paths=paths["robot_paths"],
    )
    return RepeatedRequest(request, left_out, flags)


def without_stop(options: Sequence[str]) -> tuple[str, ...]:
    """eb's options, less those that end a build after some step."""
    rest, left = iter(options), []
    for word in rest:
        if word in ("--stop", "-s"):
            next(rest, None)
        elif word != "--fetch" and not word.startswith(("--stop=", "-s")):
            left.append(word)
    return tuple(left)


def without_skips(options: Sequence[str], steps: Collection[str]) -> tuple[str, ...]:
    """eb's options, changed so that none of these steps is skipped. What eb's configuration skips is turned off."""
    spellings = [names for step, names in _SKIPPING.items() if step in steps]
    configured = [names[0].replace("--", "--disable-") for names in spellings if set(names).isdisjoint(options)]
    return (*(word for word in options if not any(word in names for names in spellings)), *configured)


def _options(words: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each option with its value. The value of an option that is not known here may come as a word of its own."""
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        yield name, value if equals else next(rest, "") if name in _SAFE_PATHS | _SAFE_WORDS | _CODE_PATHS else None


def _is_safe(name: str, value: str | None) -> bool:
    if value is None:
        return name in _SAFE_FLAGS
    if name in _SAFE_WORDS:
        return bool(_PLAIN.fullmatch(value))
    return name in _SAFE_PATHS | {"--robot"} and _is_plain_path(value)


def _is_plain_path(path: str) -> bool:
    return bool(_PLAIN.fullmatch(path.replace(" ", "")))


def _absolute(paths: str, directory: str, separator: str = ":") -> str:
    return separator.join(path and os.path.normpath(os.path.join(directory, path)) for path in paths.split(separator))


def _request_in(command: str) -> BuildRequest:
    """The request of a report from the first release, which stored only the command line."""
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    cut = words.index("--") if "--" in words else len(words)
    own = [part for word in words[:cut] for part in (word.split("=", 1) if word.startswith("--") else [word])]

    def values(flag: str) -> tuple[str, ...]:
        return tuple(value for name, value in itertools.pairwise(own) if name == flag)

    def last(flag: str) -> str | None:
        return (None, *values(flag))[-1]

    return BuildRequest(
        eb_options=tuple(words[cut + 1 :]),
        from_pr=values("--from-pr"),
        easyblocks_from_pr=values("--include-easyblocks-from-pr"),
        offline="--offline" in own,
        prefix=last("--prefix"),
        sourcepath=last("--sourcepath"),
        robot_paths=last("--robot-paths"),
        runner=last("--runner") or "local",
    )
