"""Console output that names other logs, and report folders."""

import json
import shutil
from pathlib import Path

import pytest

from ebmend.triage.run import triage, triage_build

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


def test_a_report_folder_is_read_by_its_verdict(tmp_path, knowledge):
    shutil.copy(COMPILE, tmp_path / "eb.log")
    build = {"status": "failed", "failed_step": "build", "logs": {"easybuild.log": "eb.log"}}
    (tmp_path / "report.json").write_text(json.dumps({"builds": [build]}))
    assert "ghost_depth" in triage([tmp_path], knowledge).causes[0].headline
    assert triage_build(tmp_path, build, knowledge).causes[0].path == "eb.log"
    assert triage_build(tmp_path, build | {"status": "success"}, knowledge).causes == ()
    [cause] = triage_build(tmp_path, build | {"status": "interrupted"}, knowledge).causes
    assert cause.headline == "the build was interrupted in the build step"


def test_a_report_cannot_name_a_file_outside_its_folder(tmp_path, knowledge):
    build = {"status": "failed", "failed_step": "patch", "error": "no", "logs": {"easybuild.log": str(COMPILE)}}
    assert [cause[:2] for cause in triage_build(tmp_path, build, knowledge).causes] == [("patch", "no")]


@pytest.mark.parametrize("text", ["{", "[]", '{"builds": [1]}', '{"builds": [{"status": "nothing-built"}]}'])
def test_a_broken_or_empty_report_is_no_pass(text, read):
    assert read({"report.json": text}).causes
