"""Builds through `ebmend.api`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebmend import api
from support.projects import Project

pytestmark = pytest.mark.eb


def test_failed_build_is_a_result_also_outside_the_main_thread(workshop, monkeypatch, capfd):
    for name, value in workshop.env.items():
        monkeypatch.setenv(name, value)
    recipe = workshop.recipe("lost", sanity_check_paths={"files": ["absent.txt"], "dirs": []})
    options = api.Options(prefix=workshop.prefix, sourcepath=workshop.sources)
    with ThreadPoolExecutor() as pool:
        report = pool.submit(api.build, recipe, options=options, eb_options=["--disable-rpath"]).result()
    (build,) = report.builds
    assert (report.ok, build.failed_step, build.causes[0].path.exists()) == (False, "sanitycheck", True)
    stored = json.loads((report.folder / "report.json").read_text())
    assert stored["command"].startswith(f"ebmend build {recipe} --prefix=")
    assert stored["request"]["eb_options"] == ["--disable-rpath"]
    assert capfd.readouterr() == ("", "")


def test_failed_test_is_retested_with_a_patch_and_the_build_resumed(workshop, monkeypatch):
    tests = "import unittest\nclass TestIt(unittest.TestCase):\n    def test_it(self):\n        self.fail()\n"
    project = Project(workshop, {"test_it.py": tests}, runtest="python3 -m unittest")
    for name, value in workshop.env.items():
        monkeypatch.setenv(name, value)
    options = {
        "options": api.Options(prefix=workshop.prefix, sourcepath=workshop.sources),
        "eb_options": ["--disable-rpath"],
    }
    report = api.build(project.recipe, **options)
    project.set_patches(fix={"test_it.py": ("self.fail()", "pass")})
    (test,) = api.retest(report.folder, repeat=2, patches=[project.root / "fix.patch"])
    assert (test.verdict, test.runs) == ("passes", 2)
    again = api.build(project.recipe, resume=report.folder, keep_build=True, **options)
    assert (again.ok, again.builds[0].resumed_from) == (True, str(report.folder))
    assert [patch.verdict for patch in api.audit(project.recipe, options["options"], report=again.folder)] == ["needed"]
