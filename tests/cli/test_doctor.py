import os
import shutil
import sqlite3
import sys

import pytest

from support.builds import modules_cache, modules_tool  # noqa: F401
from support.github import github  # noqa: F401
from support.recipes import write


@pytest.fixture
def doctor(ebmend, tmp_path, modules_tool):  # noqa: F811
    """On a machine with no Slurm and no `gh`. `programs` are scripts that stand in for others; None takes one away."""
    folder = tmp_path / "bin"
    folder.mkdir()

    def run(*args, programs=None, **env):
        for name in {"git", "patch", "env", "sh", "bash", "tclsh", "lua"} - set(programs or ()):
            if (real := shutil.which(name)) and not (folder / name).exists():
                (folder / name).symlink_to(real)
        for name, script in (programs or {}).items():
            if script:
                write(folder / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        path = f"{os.path.dirname(sys.executable)}:{folder}"
        done = ebmend("doctor", "--format", "json", *args, env={**modules_tool.env, "PATH": path, **env})
        return done.code, {item["name"]: item for item in done.json["items"]}

    return run


def test_a_machine_without_slurm_or_a_token_is_in_order(doctor, eb_info, modules_tool):  # noqa: F811
    code, items = doctor()
    assert code == 0
    assert f"EasyBuild {eb_info.site.version}" in items["eb"]["found"]
    assert items["modules"]["found"].startswith(modules_tool.name)
    assert {name for name, item in items.items() if item["state"] != "ok"} - {"recipes"} == {"token", "slurm"}
    assert all(item["hint"] for item in items.values() if item["state"] != "ok")


def test_it_goes_on_after_an_eb_that_is_not_there(doctor):
    code, items = doctor(EBMEND_EB="/nonexistent/eb")
    assert (code, items["eb"]["state"], items["git"]["state"]) == (1, "error", "ok")
    assert "unset it" in items["eb"]["hint"]


def test_a_modules_tool_is_run_and_not_just_found(doctor, tmp_path):
    broken = {"lmod": "echo 'lua: module posix not found' >&2; exit 1"}
    code, items = doctor(programs=broken, LMOD_CMD=tmp_path / "bin/lmod", EASYBUILD_MODULES_TOOL="Lmod")
    assert code == 1
    assert "module posix not found" in items["modules"]["found"]


def test_only_missing_patch_is_an_error_and_not_missing_git(doctor):
    code, items = doctor(programs={"patch": None, "git": None})
    assert (code, items["patch"]["state"], items["git"]["state"]) == (1, "error", "note")


def test_a_folder_that_cannot_be_made_names_its_setting(doctor, tmp_path):
    code, items = doctor(EBMEND_CACHE_DIR=write(tmp_path / "file", "") / "cache")
    assert (code, items["cache"]["state"]) == (1, "error")
    assert "file is not a folder" in items["cache"]["found"] and "EBMEND_CACHE_DIR" in items["cache"]["hint"]


def test_a_history_of_another_program_is_found_and_left_alone(doctor, tmp_path):
    path = tmp_path / "history.sqlite"
    db = sqlite3.connect(path)
    db.execute("CREATE TABLE other (x)")
    db.close()
    before = path.read_bytes()
    code, items = doctor(EBMEND_DATA_DIR=tmp_path)
    assert (code, items["history"]["state"], path.read_bytes()) == (1, "error", before)


def test_github_is_asked_only_on_request_and_the_token_is_not_shown(doctor, github):  # noqa: F811
    _, quiet = doctor()
    assert (quiet["token"]["state"], github.requests) == ("ok", [])
    _, asked = doctor("--github")
    assert "for maintainer" in asked["token"]["found"]
    github.users["maintainer"].scopes = ["gist"]
    code, lacking = doctor("--github")
    assert code == 1 and "public_repo" in lacking["token"]["found"]
    assert github.token("maintainer") not in str([quiet, asked, lacking])


def test_a_controller_that_is_down_is_a_note(doctor):
    down = "echo 'Unable to contact slurm controller' >&2; exit 1"
    code, items = doctor(programs={"sbatch": "echo slurm 23.02.1", "squeue": down, "scancel": down})
    assert (code, items["slurm"]["state"]) == (0, "note")
    assert items["slurm"]["found"] == "23.02.1 does not answer: Unable to contact slurm controller"


def test_every_folder_follows_the_prefix_and_a_space_in_it_gets_a_note(doctor, tmp_path):
    _, items = doctor("--prefix", tmp_path / "a b")
    assert all(items[name]["found"].startswith(f"{tmp_path}/a b") for name in ("sources", "builds", "software"))
    assert items["software"]["state"] == "note"
