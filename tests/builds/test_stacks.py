"""Builds of easystack files, and of recipes whose dependencies do not resolve."""

import pytest

from support.recipes import write

pytestmark = pytest.mark.eb


def test_each_entry_of_an_easystack_file_gets_its_own_options(workshop):
    workshop.recipe("lax", sanity_check_paths={"files": ["absent"], "dirs": []})
    workshop.recipe("strict", sanity_check_paths={"files": ["absent"], "dirs": []})
    text = "easyconfigs:\n- lax-1.0:\n    options: {skip-sanity-check: true}\n- strict-1.0.eb\n"
    assert workshop.build(write(workshop.root / "stack.yml", text)).statuses == [
        ("lax", "success"),
        ("strict", "failed"),
    ]


def test_an_option_that_would_fetch_from_github_is_refused(workshop):
    workshop.recipe("app")
    built = workshop.build(write(workshop.root / "s.yml", "easyconfigs:\n- app-1.0:\n    options: {from-pr: 1}\n"))
    assert built.code == 2 and "s.yml:2: " in built.err and "--from-pr" in built.err


def test_the_chain_to_a_missing_dependency_and_a_cycle_are_named(workshop):
    workshop.recipe("middle", dependencies=[("absent", "2.0")])
    app, hen = (
        workshop.recipe("app", dependencies=[("middle", "1.0")]),
        workshop.recipe("hen", dependencies=[("hen", "1.0")]),
    )
    built = workshop.build(app, hen, eb=["--robot"])
    assert "no recipe provides absent 2.0, which is needed by app/1.0 -> middle/1.0" in built["app"]["notes"]
    assert "the dependencies form a cycle: hen/1.0 -> hen/1.0" in built["hen"]["notes"]
    assert "app/1.0 -> middle/1.0" in built.markdown
    assert built["app"]["causes"][0]["remedy"].startswith("No recipe for these") and "`--robot`" not in built.out
