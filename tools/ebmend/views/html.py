"""A report as one page that needs no other file."""

import base64
import functools
import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote

from ebmend import fs
from ebmend.report.model import BuildRecord, Report
from ebmend.texts import printable
from ebmend.triage.results import TestResults
from ebmend.views import words
from ebmend.views.long_paths import split_paths
from ebmend.wording import duration

if TYPE_CHECKING:
    import jinja2

_PAGE = Path(__file__).with_name("page")
_TONES = {
    **dict.fromkeys(("success", "clean", "copied", "offset", "passes"), "good"),
    **dict.fromkeys(("failed", "interrupted", "missing", "already-applied", "error", "fails"), "bad"),
}


def pack_tests(results: TestResults) -> str:
    """The rows of the test table, as page.js reads them: compressed JSON in base64. Empty if there are none."""
    packer, packed = zlib.compressobj(4), []
    for prefix, suite in sorted(results.suites.items()):
        states = suite.states()
        if names := sorted(states):
            marks = "".join("k" if states[name] == "flaky" else states[name][0] for name in names)
            messages = [(name, t.evidence.headline) for name, t in suite.troubled.items() if t.evidence]
            line = json.dumps([prefix, names, marks, messages], separators=(",", ":")) + "\n"
            packed.append(packer.compress(line.encode()))
    return base64.b64encode(b"".join(packed) + packer.flush()).decode() if packed else ""


def render_html(report: Report, tables: Mapping[int, str]) -> str:
    """report.html. `tables` has what `pack_tests` gave, by the place of the build in the report."""
    from markupsafe import Markup

    style, script = ((_PAGE / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    own = {"style": Markup(style), "script": Markup(script), "policy": Markup(policy)}
    return printable(_template().render(report=report, tables=tables, words=words, **own))


def _is_stored_log(path: str | None, build: BuildRecord) -> bool:
    """Whether a link to the path leads to one of the build's logs, or to a file in its folder of JUnit files."""
    logs = build.logs.values()
    return bool(path and fs.stays_inside(path) and any(PurePosixPath(path).is_relative_to(log) for log in logs))


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


@functools.cache
def _template() -> "jinja2.Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "duration": duration,
        "number": "{:,}".format,
        "tone": lambda word: _TONES.get(word, "warn"),
        "split_paths": split_paths,
        "link": lambda path: "./" + quote(path, errors="replace"),
    }
    environment.tests["stored_log"] = _is_stored_log
    return environment.get_template("page.jinja")
