"""Builds through `ebmend.api`."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebmend import api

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
