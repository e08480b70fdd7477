"""The files of a report's gist, each small enough to be read back whole."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ebmend.github.gists import LARGEST_FILE
from ebmend.masking import Masker
from ebmend.report.files import file_name_for
from ebmend.report.model import Report
from ebmend.texts import last_lines
from ebmend.views import words
from ebmend.views.markdown_report import CUT_NOTE, render_markdown

# GitHub shows a gist's files in the order of their names.
MARKDOWN_NAME = "ebmend-report.md"

_MOST_LOGS = 20
_LOG_LINES = 500
_NEVER_CUT = ("builds", "pull_requests", "gpus")
# Under --debug, eb logs the whole environment each time it restores it.
_DEBUG_RECORD = re.compile(r"^== \S+ \S+ \S+ DEBUG .*\n?(?:(?!== \d).*\n)*", re.M)


def gist_files(report: Report, folder: Path, masker: Masker) -> dict[str, str]:
    """The text of each file, by name. `report` must be masked already; the logs are masked once more."""

    def clean(text: str) -> str:
        return masker.text(_DEBUG_RECORD.sub("", text))

    files = {
        MARKDOWN_NAME: f"# {words.verdict(report)}\n\nreport.json has the results.\n",
        "report.json": _json(report),
    }
    with contextlib.suppress(Exception):  # a view that fails must not cost the upload
        files[MARKDOWN_NAME] = render_markdown(report, LARGEST_FILE)
    for name, path in _logs(report, folder):
        with contextlib.suppress(OSError):
            if len(files) < 2 + _MOST_LOGS and (text := last_lines(path, _LOG_LINES, clean)).strip():
                files[name] = text.replace("\0", "?") + "\n"
    return files


def _logs(report: Report, folder: Path) -> Iterator[tuple[str, Path]]:
    for number, build in words.telling_first(report):
        if words.build_tone(build) == "good" or build.status in ("nothing-built", "skipped"):
            continue
        for log in ("command.log", "easybuild.log" if "easybuild.log" in build.logs else "console.log"):
            # Only `builds/` is known to be masked, and the folder may be one that holds other things too.
            path = Path(os.path.realpath(folder / build.logs.get(log, "")))
            if path.is_relative_to(Path(os.path.realpath(folder), "builds")) and path.is_file():
                yield f"tail-{number + 1}-{file_name_for(build.recipe)}-{log}", path


def _json(report: Report) -> str:
    for version in _ever_smaller(report):
        # Without indentation it is written many times faster, and no longer.
        if (
            len(json.dumps(version)) < LARGEST_FILE
            and len(text := json.dumps(version, indent=1) + "\n") <= LARGEST_FILE
        ):
            return text
    return json.dumps({"format_version": report.format_version, "status": report.status, "cut": CUT_NOTE})


def _ever_smaller(report: Report) -> Iterator[dict[str, Any]]:
    """Ever shorter forms of the report's JSON. Each still follows the schema, and its totals stay true."""
    yield report.to_json()
    builds = (replace(build, patches=tuple(replace(p, hunks=()) for p in build.patches)) for build in report.builds)
    document = replace(report, builds=tuple(builds), cut=CUT_NOTE).to_json()
    for most in (3000, 1000, 300, 100, 30, 10):
        yield (capped := _capped(document, most))
    kept = [capped["builds"][number] for number, _ in words.telling_first(report)]
    while kept := kept[: len(kept) // 2]:
        yield capped | {"builds": kept}


def _capped(value: Any, most: int, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _capped(item, most, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_capped(item, most) for item in (value if name in _NEVER_CUT else value[:most])]
    return value[: 100 * most] if isinstance(value, str) else value
