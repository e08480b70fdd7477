"""The stored sample of format 1, and what text from recipes and logs can do to its Markdown."""

import json
from pathlib import Path

import jsonschema
import pytest
from markdown_it import MarkdownIt

from ebmend.cli.render.reports import print_report
from ebmend.views.markdown_report import render_markdown
from support.builds import validator
from support.runs import typed

HOSTILE = [
    "```\n# MARK\n```",
    "`````````\nMARK",
    "`" * 300 + "\nMARK",
    "` MARK `",
    "MARK`",
    "a | MARK | b",
    "a \\| MARK \\\\| b",
    "</details>\n\n<img src=MARK> @MARK [MARK](https://example.org)",
    "a\r```\rMARK",
    "\x1b[2J\x9b\u202eMARK\u2028MARK",
]


@pytest.fixture
def report():
    return json.loads((Path(__file__).parent / "samples/format-1.json").read_text())


@pytest.mark.slow
def test_schema_is_a_schema():
    jsonschema.Draft202012Validator.check_schema(validator().schema)


def test_sample_is_valid(report):
    validator().validate(report)


def test_schema_refuses_an_unknown_status(report):
    report["builds"][0]["status"] = "fine"
    assert not validator().is_valid(report)


def test_sample_renders_as_markdown(report):
    text = render_markdown(typed(report))
    assert text.startswith("# FAILED: `AssertionError: 0.31 is not below 0.3`\n\n1 built, 1 failed, 1 skipped in 12")
    assert "**1 newly failing**" in text and "41 tests (+1): 38 passed (-1), 1 failed (+1), 1 flaky (+1)" in text
    assert "| `solver-4.0.eb` | failed in the test step | 11 min 28 s |" in text
    assert "| `solver-4.0_relax-tolerance.patch` | fuzz |" in text
    assert "2 x Example GPU 80GB, driver 550.54" in text
    assert "FAIL: test_converges" in text and "HOME MY_TOKEN" in text


def test_nothing_is_newly_failing_against_a_build_that_ran_no_tests(report, capsys):
    report["builds"][1]["comparison"]["base"]["tests"] = 0
    print_report(typed(report), Path("report"))
    for text in (capsys.readouterr().out, render_markdown(typed(report))):
        assert "newly failing" not in text and "and ran no tests" in text and "test_converges" in text


def test_count_of_failed_builds_cannot_be_taken_for_one_of_tests(report):
    assert "\n1 build failed, 1 skipped in 12" in render_markdown(typed(report | {"builds": report["builds"][1:]}))


def test_build_with_skip_is_not_said_to_be_built(report):
    report["builds"][0]["skipped_steps"] = ["sanitycheck", "build"]
    assert "| not built again (--skip), and the sanity check was skipped |" in render_markdown(typed(report))


def test_sample_renders_as_text(report, capsys):
    print_report(typed(report), Path("report"))
    text = capsys.readouterr().out
    assert "  solver-4.0.eb: failed in the test step (11 min 28 s)\n" in text
    assert text.startswith("FAILED: AssertionError: 0.31 is not below 0.3\n")
    assert "against the last build: 1 new cause, 1 newly failing, 1 added\n" in text
    assert "    log: report/builds/2-solver-4.0/easybuild.log\n" in text


def tokens(report, text):
    build = report["builds"][1]
    build |= {"recipe": text, "error": text, "excerpt": text, "notes": [text]}
    build |= {name: [text] for name in ("failed_tests", "flaky_tests", "dead_suites", "warnings")}
    build["causes"][0] |= dict.fromkeys(("headline", "path", "excerpt", "remedy", "rerun"), text) | {"tests": [text]}
    build["comparison"] |= {"new_failures": [text], "added": [text]}
    build["comparison"]["base"] |= {"host": text, "started": text}
    build["patches"][0] |= {"name": text, "part": text, "description": text}
    build["findings"][0]["message"] = report["command"] = report["host"]["cpu"] = text
    report["environment"] = {"CFLAGS": text, text: None}
    blocks = MarkdownIt("commonmark").enable("table").parse(render_markdown(typed(report)))
    return [token for block in blocks for token in block.children or [block]]


@pytest.mark.parametrize("text", HOSTILE)
def test_text_from_outside_stays_inside_code(report, text):
    plain, hostile = tokens(report, "MARK"), tokens(report, text)
    assert [token.type for token in hostile] == [token.type for token in plain]
    assert {token.type for token in hostile if "MARK" in token.content} == {"fence", "code_inline"}
    assert "`" * 80 not in render_markdown(typed(report)), "GitHub takes no more for the start of code"
    assert not set("\x1b\x9b\u202e\r") & set(render_markdown(typed(report)))


def test_names_of_steps_and_kinds_can_be_no_markup(report):
    build, text = report["builds"][1], "<img> @ann [a](b)"
    build["failed_step"] = build["causes"][0]["kind"] = build["steps"][1]["name"] = text
    build["comparison"]["base"] |= {"failed_step": text, "status": text}
    assert not any(part in render_markdown(typed(report)) for part in text.split())
