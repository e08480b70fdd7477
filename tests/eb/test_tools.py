"""Finding eb and a modules tool."""

import sys
from dataclasses import replace

import pytest

from ebmend.eb import modules
from ebmend.eb.program import find_program
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from support.recipes import write


def program(path):
    write(path, "#!/bin/sh\n").chmod(0o755)
    return str(path)


@pytest.fixture(autouse=True)
def bare(eb_info, tmp_path, monkeypatch):
    """A machine with no eb and no modules tool."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(modules, "USUAL_PLACES", ())
    for name in ("LMOD_CMD", "MODULES_CMD", "MODULESHOME", "EB_PYTHON"):
        monkeypatch.delenv(name, raising=False)


def test_configured_eb_beats_the_one_on_the_path_which_beats_the_bundled_one(tmp_path, settings):
    assert find_program(settings).bundled
    on_path, configured = program(tmp_path / "bin/eb"), program(tmp_path / "other/eb")
    assert find_program(settings).command == (on_path,)
    assert find_program(replace(settings, eb=configured)).command == (configured,)


def test_configured_eb_that_is_absent_is_an_error(settings):
    with pytest.raises(EbmendError, match="EBMEND_EB is absent"):
        find_program(replace(settings, eb="absent"))


def test_eb_in_an_inactive_virtual_environment_gets_its_python(tmp_path, settings):
    write(tmp_path / "pyvenv.cfg", "")
    program(tmp_path / "bin/eb")
    python = program(tmp_path / "bin/python")
    assert find_program(settings).env == {"EB_PYTHON": python}


def test_lmod_is_used_unless_the_site_chose_otherwise(tmp_path, eb_info, settings):
    lmod, tcl = program(tmp_path / "bin/lmod"), program(tmp_path / "bin/modulecmd.tcl")
    assert modules.find_modules_tool(eb_info.site, settings, SILENT) == ("Lmod", {"LMOD_CMD": lmod})
    tool = modules.find_modules_tool(eb_info.site._replace(modules_tool="EnvironmentModules"), settings, SILENT)
    assert (tool.env["MODULES_CMD"], tool.env["EASYBUILD_MODULE_SYNTAX"]) == (tcl, "Tcl")


def test_chosen_lmod_is_not_replaced_by_another_tool(eb_info, settings):
    with pytest.raises(EbmendError, match="configured for Lmod"):
        modules.find_modules_tool(eb_info.site._replace(modules_tool="Lmod"), settings, SILENT)


def test_no_tool_is_installed_offline(eb_info, settings):
    with pytest.raises(EbmendError, match="there is neither") as raised:
        modules.find_modules_tool(eb_info.site, settings, SILENT)
    assert "--offline" in raised.value.hint


def test_absent_extra_is_named(eb_info, settings, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(EbmendError) as raised:
        modules.find_modules_tool(eb_info.site, replace(settings, offline=False), SILENT)
    assert "`modules` extra" in raised.value.hint


def test_tool_is_installed_once_and_again_after_the_cache_has_moved(tmp_path, eb_info, settings, monkeypatch):
    installed, notices, progress = [], [], Progress()
    progress.notice = notices.append
    monkeypatch.setattr(
        modules, "_install", lambda prefix, _: installed.append(program(prefix / "libexec/modulecmd.tcl"))
    )
    modules.find_modules_tool(eb_info.site, replace(settings, offline=False), progress)
    tool = modules.find_modules_tool(eb_info.site, settings, progress)
    assert installed == [tool.env["MODULES_CMD"]] and "no modules tool was found" in notices[-1]
    moved = settings.cache_dir.rename(tmp_path / "moved")
    modules.find_modules_tool(eb_info.site, replace(settings, offline=False, cache_dir=moved), progress)
    assert len(installed) == 2


def test_cache_path_that_the_tool_could_not_run_from_is_refused(tmp_path, eb_info, settings):
    with pytest.raises(EbmendError, match="cannot run from") as raised:
        modules.find_modules_tool(eb_info.site, replace(settings, offline=False, cache_dir=tmp_path / "a b"), SILENT)
    assert "EBMEND_CACHE_DIR" in raised.value.hint


@pytest.mark.parametrize(("variable", "value"), [("MODULES_CMD", "em/libexec/modulecmd.tcl"), ("MODULESHOME", "em")])
def test_tool_of_the_login_shell_beats_one_on_the_path(tmp_path, eb_info, settings, monkeypatch, variable, value):
    program(tmp_path / "bin/lmod")
    tcl = program(tmp_path / "em/libexec/modulecmd.tcl")
    monkeypatch.setenv(variable, str(tmp_path / value))
    assert modules.find_modules_tool(eb_info.site, settings, SILENT).env["MODULES_CMD"] == tcl


@pytest.mark.parametrize(("offline", "said"), [(True, "there is neither"), (False, "cannot install")])
def test_cache_that_cannot_be_written_does_not_hide_the_cause(tmp_path, eb_info, settings, offline, said):
    cache = write(tmp_path / "file", "") / "cache"
    with pytest.raises(EbmendError, match=said):
        modules.find_modules_tool(eb_info.site, replace(settings, offline=offline, cache_dir=cache), SILENT)
