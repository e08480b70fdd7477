"""Console output that names other logs, and report folders."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ebmend.cli.commands.triage import command
from ebmend.cli.render.causes import totals_text
from ebmend.report.files import load_builds
from ebmend.triage.run import triage, triage_build
from support.recipes import write
from support.runs import junit

COMPILE = Path(__file__).with_name("logs") / "eb_compile_parallel.log"


def console(log):
    return f"""\
        == processing EasyBuild easyconfig /a.eb
        == building...
        == FAILED: Installation ended unsuccessfully: shell command 'make ...' failed with exit code 2 (took 1 secs)
        == Results of the build can be found in the log file(s) {log}
        """


def test_the_log_that_the_console_names_is_read(tmp_path, read):
    log = shutil.copy(COMPILE, tmp_path / "easybuild-a-1.log")
    cause = read(console(log)).causes[0]
    assert "ghost_depth" in cause.headline and cause.path == str(log)


def test_a_file_that_is_not_easybuilds_own_is_not_read(tmp_path, read):
    private = shutil.copy(COMPILE, tmp_path / "private.log")
    (tmp_path / "easybuild-a-1.log").symlink_to(private)
    for path in (private, tmp_path / "easybuild-a-1.log"):
        assert "ghost_depth" not in json.dumps(read(console(path)).to_json())


def test_a_log_on_another_machine_is_pointed_to(read):
    result = read(console("/absent/easybuild-a-1.log"))
    assert result.causes[0].kind == "compile"
    assert result.warnings == ("the cause may be in /absent/easybuild-a-1.log, which is not on this machine",)


@pytest.mark.parametrize(("code", "kind"), [(2, "compile"), (137, "out-of-memory"), (127, "missing-dependency")])
def test_the_console_alone_names_the_command_that_failed(code, kind, read):
    block = "        ERROR: Shell command failed!\n            full command              ->  make || echo error: no\n"
    log = console("/absent").replace("        == FAILED", f"{block}        == FAILED").replace("code 2", f"code {code}")
    assert [cause[:2] for cause in read(log).causes] == [
        (kind, f"shell command 'make ...' failed with exit code {code}")
    ]


@pytest.mark.parametrize("named", ["all", "all/a", "all/a/report.json", "all/a/builds", "all/a/builds/1-x"])
def test_each_build_counts_once_and_by_itself_however_it_is_named(named, tmp_path, knowledge):
    builds = []
    for number, status, message in ((1, "failed", "OSError: boom"), (2, "success", None)):
        logs = {name: f"builds/{number}-x/{name}" for name in ("junit", "command.log", "console.log")}
        write(tmp_path / "all/a" / logs["junit"] / "a.xml", junit(test_a=message))
        for name in ("command.log", "console.log"):
            write(tmp_path / "all/a" / logs[name], "a.c:1:1: error: no\n" * bool(message))
        builds.append({"status": status, "logs": logs})
    write(tmp_path / "all/a/report.json", json.dumps({"builds": builds}))
    result = triage(str(tmp_path / named), knowledge)
    assert [(cause.kind, cause.occurrences) for cause in result.causes] == [("compile", 1), ("test", 1)]
    assert (result.totals.failed, result.totals.runs) == (1, 1 if named.endswith("-x") else 2)


def test_the_logs_of_a_build_count_once_without_their_report(read):
    log = "t.py::test_a FAILED\n=== 1 failed in 1s ===\n"
    assert read({"builds/1-x/easybuild.log": log, "builds/1-x/command.log": log}).totals.runs == 1


def test_another_programs_report_json_is_passed_over(read):
    assert read({"report.json": '{"tests": []}', "a.xml": junit(test_a=None)}).causes == ()


def triage_record(folder, build, knowledge):
    (folder / "record.json").write_text(json.dumps({"builds": [build]}))
    return triage_build(folder, load_builds(folder / "record.json")[0], knowledge)


def test_a_report_folder_is_read_by_its_verdict(tmp_path, knowledge):
    shutil.copy(COMPILE, tmp_path / "eb.log")
    build = {"status": "failed", "failed_step": "build", "logs": {"easybuild.log": "eb.log"}}
    (tmp_path / "report.json").write_text(json.dumps({"builds": [build]}))
    assert "ghost_depth" in triage([tmp_path], knowledge).causes[0].headline
    assert triage_record(tmp_path, build, knowledge).causes[0].path == "eb.log"
    assert triage_record(tmp_path, build | {"status": "success"}, knowledge).causes == ()
    [cause] = triage_record(tmp_path, build | {"status": "interrupted"}, knowledge).causes
    assert cause.headline == "the build was interrupted in the build step"


def test_a_report_cannot_name_a_file_outside_its_folder(tmp_path, knowledge):
    build = {"status": "failed", "failed_step": "patch", "error": "no", "logs": {"easybuild.log": str(COMPILE)}}
    assert [cause[:2] for cause in triage_record(tmp_path, build, knowledge).causes] == [("patch", "no")]


@pytest.mark.parametrize("text", ["{", "[]", '{"builds": [1]}', '{"builds": [{"status": "nothing-built"}]}'])
def test_a_broken_or_empty_report_is_no_pass(text, read):
    assert read({"report.json": text}).causes


UNKNOWN_FAILURE = """\
== 2026-03-02 09:00:00,000 easyblock.py:1 INFO Starting build step
== 2026-03-02 09:00:01,000 run.py:652 WARNING Shell command FAILED (exit code 3)
Output (stdout + stderr):
the frobnicator is sad
== 2026-03-02 09:00:01,001 build_log.py:233 ERROR EasyBuild encountered an error: shell command 'x ...' failed
Callstack:
\teasybuild/framework/easyblock.py:5266 in run_all_steps
== 2026-03-02 09:00:01,002 easyblock.py:410 INFO Closing log for application name A version 1.0
"""


def test_the_console_adds_no_wrapper_to_a_failure_that_no_signature_knows(tmp_path, read, knowledge):
    log = tmp_path / "easybuild-a-1.log"
    log.write_text(UNKNOWN_FAILURE)
    followed = read("        ERROR: Shell command failed!\n" + console(log))
    build = {"status": "failed", "failed_step": "build", "logs": {"easybuild.log": log.name, "console.log": "one.log"}}
    for result in (followed, triage_record(tmp_path, build, knowledge)):
        assert [cause.headline for cause in result.causes] == ["the frobnicator is sad (shell command 'x ...' failed)"]


def test_an_excerpt_leaves_out_the_call_stack_of_eb(read):
    assert read(UNKNOWN_FAILURE).causes[0].excerpt.endswith("shell command 'x ...' failed")


@pytest.mark.parametrize(
    ("step", "kind", "stall"),
    [("test", "timeout", " after a stall (no output for 30 min 00 s)"), ("build", "unknown", "")],
)
@pytest.mark.parametrize("is_old", [False, True])
def test_an_interruption_names_the_stall_and_the_running_test(step, kind, stall, is_old, tmp_path, knowledge):
    (tmp_path / "out").write_text("=== test session starts ===\ntest_h.py::test_ok PASSED\ntest_h.py::test_hang ")
    told = (
        {"notes": [f"no output for 30 min 00 s in the {step} step"]}
        if is_old
        else {"stalls": [{"step": step, "seconds": 1800}]}
    )
    build = {"status": "interrupted", "failed_step": "test", "logs": {"command.log": "out"}, **told}
    [cause] = triage_record(tmp_path, build, knowledge).causes
    headline = f"the build was interrupted in the test step{stall}, while test_h.py::test_hang was running"
    assert cause[:5] == (kind, headline, "out", 3, ("test_h.py::test_hang",))


def test_a_time_limit_explains_why_the_log_ends(tmp_path, read):
    log = tmp_path / "easybuild-a-1.log"
    log.write_text(UNKNOWN_FAILURE.splitlines(keepends=True)[0])
    job = COMPILE.with_name("slurm_time_limit.log").read_text()
    for text in (job, job.replace("/local/job/eb-kxm04_mk/easybuild-fb1q28z2.log", str(log))):
        assert [cause.kind for cause in read(text).causes] == ["timeout"]
    assert "the log ends" in read(log.read_text()).causes[0].headline


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_is_to_be_unpacked(form, tmp_path, knowledge):
    archive = shutil.make_archive(tmp_path / "logs", form, COMPILE.parent, COMPILE.name)
    [cause] = triage([Path(archive)], knowledge).causes
    assert cause.headline == f"{archive} cannot be read: it is an archive" and "Unpack" in cause.remedy


@pytest.mark.parametrize(("start", "reason"), [(b"\x7fELF\2\1\1\0", "not text"), (b"\x28\xb5\x2f\xfd", "zstd")])
def test_a_binary_file_is_not_taken_for_a_log(start, reason, read):
    [cause] = read(start + b"\nmemory exhausted\n").causes
    assert reason in cause.headline


def test_one_error_is_singular(read):
    totals = read('<testsuite><testcase name="t"><error/></testcase></testsuite>').totals
    assert totals_text(totals).startswith("1 test: 1 error;")


def test_standard_input_is_not_compared_with_itself():
    result = CliRunner().invoke(command, ["-", "--base", "-"])
    assert result.exit_code == 2 and "cannot be both" in result.output
