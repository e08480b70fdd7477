import pytest

from support.recipes import write

pytestmark = pytest.mark.slow

ERROR = "a.c:1:10: fatal error: zork.h: No such file or directory\nmake: *** [a.o] Error 1\n"
LICENCE = """
[[signature]]
name = "licence"
kind = "configure"
needs = "seats"
pattern = 'no seats left on (\\w+)'
headline = 'the licence server \\1 is full'
remedy = "Try at night."
"""


def session(*lines):
    return "\n".join(["=== test session starts ===", *lines, "=== 1 failed in 2.00s ===\n"])


def test_text_leads_with_the_cause_and_has_its_place_and_remedy(tmp_path, ebmend):
    write(tmp_path / "make.log", ERROR)
    run = ebmend("triage", "make.log")
    assert run.code == 1
    assert run.out.startswith(f"compile: {ERROR.splitlines()[0]}\n  at     make.log:1\n")
    assert "remedy If other software provides the header zork.h" in run.out


def test_json_from_standard_input_has_the_fields_that_scripts_rely_on(ebmend):
    document = ebmend("triage", "-", "--format", "json", input=ERROR).json
    assert {"kind", "headline", "path", "line", "tests"} <= document["causes"][0].keys()
    assert {"tests", "passed", "failed", "errors", "skipped", "flaky", "runs"} <= document["totals"].keys()
    assert [document[key] for key in ("failed_tests", "flaky_tests", "comparison")] == [[], [], None]


def test_a_flaky_pass_exits_0_and_is_listed(ebmend):
    log = "t.py::test_a RERUN\nt.py::test_a PASSED\n=== 1 passed, 1 rerun in 1.00s ===\n"
    run = ebmend("triage", "-", input=log)
    assert run.code == 0 and "flaky: failed, then passed (1)\n  t.py::test_a\n" in run.out


def test_an_absent_file_exits_2(ebmend):
    run = ebmend("triage", "absent.log")
    assert run.code == 2 and "there is no file absent.log" in run.err


def test_base_sorts_each_change_into_its_list(tmp_path, ebmend):
    before = {"new": "PASSED", "still": "FAILED", "fixed": "FAILED", "removed": "PASSED", "skipped": "FAILED"}
    after = {"new": "FAILED", "still": "FAILED", "fixed": "PASSED", "added": "PASSED", "skipped": "SKIPPED"}
    old, new = ([f"test_a.py::{name} {status}" for name, status in run.items()] for run in (before, after))
    write(tmp_path / "old.log", session(*old, "test_b.py::lost PASSED"))
    write(tmp_path / "new.log", session(*new) + "test_b 1/1 failed!\n")
    comparison = ebmend("triage", "new.log", "--base", "old.log", "--format", "json").json["comparison"]
    assert comparison.pop("deltas")["tests"] == -1
    assert comparison == {
        "new_failures": ["test_a.py::new"],
        "still_failing": ["test_a.py::still"],
        "fixed": ["test_a.py::fixed"],
        "added": ["test_a.py::added"],
        "removed": ["test_a.py::removed"],
        "now_skipped": ["test_a.py::skipped"],
        "not_run": ["test_b.py::lost"],
    }
    out = ebmend("triage", "new.log", "--base", "old.log").out
    assert "new failures (1)\n  test_a.py::new\n" in out and "5 tests (-1): " in out


@pytest.mark.parametrize("way", ["flag", "variable", "configuration"])
def test_a_site_adds_its_own_knowledge(way, tmp_path, ebmend):
    path = write(tmp_path / "config/ebmend/knowledge/site.toml", LICENCE)
    flags = ["--knowledge", path] if way == "flag" else []
    env = {"variable": {"EBMEND_KNOWLEDGE": path}, "configuration": {"XDG_CONFIG_HOME": tmp_path / "config"}}.get(way)
    run = ebmend("triage", "-", "--format", "json", *flags, env=env, input=f"no seats left on flex1\n{ERROR}")
    cause = run.json["causes"][0]
    assert (cause["headline"], cause["remedy"]) == ("the licence server flex1 is full", "Try at night.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[signature", "site.toml: "),
        ("line_prefixes = ['x*']", "matches every line"),
        ("signatures = []", "`signatures` is not known"),
        (LICENCE.replace("remedy", "remdy"), "remedy"),
        (LICENCE.replace('"configure"', '"odd"'), "`kind` is one of"),
        (LICENCE.replace("w+)", "w+"), "licence: missing )"),
        (LICENCE.replace("\\1", "\\2"), "licence: invalid group"),
        (LICENCE.replace('"seats"', '" "'), "every signature has"),
    ],
)
def test_a_fault_in_a_knowledge_file_is_named(text, message, tmp_path, ebmend):
    write(tmp_path / "site.toml", text)
    run = ebmend("triage", "-", "--knowledge", "site.toml", input=ERROR)
    assert run.code == 2 and message in run.err
