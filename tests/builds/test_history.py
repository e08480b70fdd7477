"""Real builds of one recipe, one after the other."""

import pytest

from support.recipes import PATCH, write
from support.runs import junit

WRONG = "AssertionError: 1 != 2"


@pytest.fixture(scope="module")
def shop(new_workshop):
    shop = new_workshop()
    shop.env["EBMEND_DATA_DIR"] = shop.root / "data"
    write(shop.root / "shout.patch", "Say it louder.\n\n" + PATCH)
    shop.recipe("demo", patches=["shout.patch"], runtest=f"sh {shop.root}/test.sh")
    return shop


def build(shop, results, code, *options):
    write(shop.root / "test.sh", f"echo '{results}' > results.xml; exit {code}")
    return shop.build("demo-1.0.eb", eb=options)


@pytest.fixture(scope="module")
def builds(shop):
    return {
        "tolerated": build(shop, junit(test_a=WRONG, test_b=None), 0),
        "installed": build(shop, "", 0),
        "ignored": build(shop, junit(test_a=None, test_b="KeyError: 3"), 1, "--rebuild", "--ignore-test-failure"),
    }


def test_success_with_failed_tests_keeps_its_status_and_lists_them(builds):
    built = builds["tolerated"]
    assert (built.code, built["demo"]["status"], built["demo"]["comparison"]) == (0, "success", None)
    (test,) = built["demo"]["failed_tests"]
    assert built.markdown.startswith(f"# SUCCESS, but 1 test failed: `{WRONG}`\n")
    assert all(test in view for view in (built.out, built.markdown, (built.folder / "report.html").read_text()))


def test_ignored_failures_are_listed_with_what_is_new(builds):
    built = builds["ignored"]
    (test,) = built["demo"]["failed_tests"]
    assert built.out.startswith("TEST FAILURES IGNORED: KeyError: 3") and test in built.out
    comparison = built["demo"]["comparison"]
    assert (comparison["new_failures"], comparison["fixed"]) == ([test], builds["tolerated"]["demo"]["failed_tests"])
    assert comparison["base"]["same_content"] and "**1 newly failing**" in built.markdown


def test_nothing_built_is_no_success_and_no_run(builds, shop, ebmend):
    assert builds["installed"].markdown.startswith("# NOTHING BUILT")
    runs = ebmend("history", "list", "--format=json", env=shop.env).json["runs"]
    assert [run["status"] for run in runs] == ["tests-ignored", "success"]


def test_report_that_build_recorded_is_known_to_history_add(builds, shop, ebmend):
    assert ebmend("history", "add", builds["ignored"].folder, env=shop.env).out.startswith("known")


def test_report_show_gives_the_same_report_again(builds, shop, ebmend):
    built = builds["ignored"]
    assert ebmend("report", "show", built.folder, "--format=json", env=shop.env).json == built.report


def test_patch_has_its_description(builds):
    assert builds["tolerated"]["demo"]["patches"][0]["description"] == "Say it louder."
