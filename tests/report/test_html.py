"""report.html, in a browser."""

import pytest

from ebmend.triage.results import Evidence, TestResults
from ebmend.views.html import pack_tests, render_html
from support.browser import chromium
from support.recipes import write
from support.runs import long_running_report, results_of, sample_report, typed

HOSTILE = "\"'></script></title></pre><img src=x onerror=window.ran=1><script>window.ran=1</script>{{ 7*7 }}"
ROWS = ".tests tbody code"


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as page:
        yield page


@pytest.fixture
def show(page, tmp_path):
    def show(report=None, results=None, **options):
        tables = {1: pack_tests(results or results_of(a="P", b="F", c="S", d="R"))}
        page.open(write(tmp_path / "report.html", render_html(typed(report or sample_report()), tables)), **options)

    return show


@pytest.mark.browser
def test_page_has_the_verdict_the_cause_the_patches_and_the_chart(page, show):
    show()
    assert page.texts("h1, .lead") == ["FAILED", "AssertionError: 0.31 is not below 0.3"]
    assert page.texts("section h2")[0].startswith("solver-4.0.eb")
    assert "Relax a tolerance" in page.texts(".patches tbody tr")[0]
    widths = page.value("[...document.querySelectorAll('#build-2 rect')].map(r => r.getBoundingClientRect().width)")
    assert widths[-1] / max(widths) == pytest.approx(286 / 401.6, abs=0.01)


@pytest.mark.browser
def test_page_loads_nothing_else_and_breaks_no_rule_of_its_policy(page, show):
    show()
    assert len(page.seen("Network.requestWillBeSent")) == 1
    assert page.seen("Log.entryAdded") == page.seen("Runtime.exceptionThrown") == []


@pytest.mark.browser
def test_policy_stops_a_script_that_is_not_the_pages_own(page, tmp_path):
    html = render_html(typed(sample_report()), {}).replace("<main>", "<main><script>window.ran = 1</script>")
    page.open(write(tmp_path / "report.html", html))
    assert page.value("window.ran") is None


@pytest.mark.browser
def test_table_has_failures_first_and_filters_by_name_message_and_result(page, show):
    show()
    assert page.texts(".tests tbody .tag") == ["failed", "flaky", "skipped", "passed"]
    page.enter(".tests input", "WRONG test_x")
    assert page.texts(ROWS) == ["test_x.py::b", "test_x.py::d"]
    page.enter(".tests select", "k")
    assert page.texts(ROWS) == ["test_x.py::d"]
    page.enter(".tests input", "x.py::D")
    assert page.texts(ROWS) == ["test_x.py::d"]
    page.enter(".tests input", "[.*")
    assert page.texts(".tests output") == ["No test matches"]


@pytest.mark.browser
def test_350000_tests_put_only_one_page_of_rows_in_the_document(page, show):
    results = TestResults()
    for suite in range(700):
        results.suite(f"test_{suite}.py::").add("passed", [f"Case::test_{number}_cpu" for number in range(500)])
    show(results=results)
    page.click(".next")
    assert page.texts(".tests output")[0].endswith("30 of 350,000")
    assert page.value("document.querySelectorAll('*').length") < 1000
    page.enter(".tests input", "test_699.py _499_")
    assert page.texts(ROWS) == ["test_699.py::Case::test_499_cpu"]


@pytest.mark.browser
def test_theme_follows_the_system_and_the_button_turns_it(page, show):
    background = "getComputedStyle(document.body).backgroundColor"
    show(theme="light")
    light = page.value(background)
    show(theme="dark")
    assert page.value(background) != light
    page.click("#theme")
    assert page.value(background) == light


@pytest.mark.browser
def test_page_fits_a_narrow_screen(page, show):
    show(long_running_report(), width=400)
    page.value("document.querySelectorAll('details').forEach(details => details.open = true)")
    assert page.value("document.documentElement.scrollWidth") <= 400


@pytest.mark.browser
def test_text_from_outside_stays_text(page, show):
    def hostile(value, key=None):
        if isinstance(value, dict):
            return {name: hostile(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(hostile, value))
        return HOSTILE if isinstance(value, str) and key != "status" else value

    report, results = hostile(long_running_report()), TestResults()
    report["builds"][1]["logs"] = {HOSTILE: "javascript:window.ran=1"}
    results.fail(HOSTILE, HOSTILE, "failed", Evidence("test", HOSTILE))
    show(report, results)
    assert page.value("[document.images.length, document.scripts.length, window.ran]") == [0, 1, None]
    assert set(page.value("[...document.links].map(a => a.protocol)")) == {"file:"}
    assert page.texts(".lead") == [HOSTILE] and page.texts(ROWS) == [HOSTILE * 2]


@pytest.mark.browser
def test_top_of_the_page_says_which_recipe_failed_and_why(page, show):
    report = sample_report()
    report["builds"][0]["requested"], report["builds"][1]["requested"] = False, True
    show(report)
    assert page.texts("header a") == ["solver-4.0.eb"]
    assert page.texts("nav .tag, nav div") == ["dependency", "AssertionError: 0.31 is not below 0.3"]
    assert page.texts(".cause a") == ["easybuild.log:5120"]
    charts = "[...document.querySelectorAll('.chart')].map(chart => chart.checkVisibility())"
    assert page.value(charts) == [True, False]


@pytest.mark.browser
def test_page_shows_a_resumed_build_with_its_retests_and_shards(page, show):
    report = long_running_report()
    show(report)
    assert "Not run again: 2 test files that had passed" in page.texts(".resumed p")[0]
    assert page.texts(".resumed li") == ["test_nn", "dynamo/test_misc"]
    assert page.texts(".retests .tag") == ["flaky", "passes"]
    assert page.texts(".retests div") == ["passed 2 of 5 runs", "passed 3 of 3 runs, with fix.patch (ab12cd3)"]
    assert "retest: passed 2 of 5 runs" in page.texts(".cause .tag") and page.texts("h1") == ["FAILED"]
    assert page.texts(".shards .tag") == ["complete", "lost"] and page.texts(".shards li") == ["test_ops", "test_jit"]
    assert page.texts(".note a") == ["Its tests ran in 2 shards, of which 1 was lost."]


@pytest.mark.browser
def test_page_shows_what_patches_skip_before_the_tests_and_the_time_between_steps(page, show):
    report = sample_report()
    build = report["builds"][1]
    build["patches"][0]["weakened_tests"] = [{"test": "TestX::test_crash", "effect": "skipped"}]
    build["seconds"] = sum(step["seconds"] for step in build["steps"]) + 16
    show(report)
    text = page.value("document.querySelector('#build-2').innerText")
    assert text.index("Patches skip 1 test") < text.index("TestX::test_crash") < text.index("Any result")
    assert page.texts("#build-2 .chart tr:last-child > *") == ["between steps", "", "16 s"]


@pytest.mark.browser
def test_long_paths_are_folded_until_the_reader_asks_for_them(page, show):
    show(report := long_running_report())
    shown = "document.querySelector('.cause pre').innerText"
    assert page.value(shown) == '  File "/solver-4.0/test/test_x.py", line 9, in test_y'
    page.click(".cause .excerpt input")
    assert page.value(shown) == report["builds"][1]["causes"][0]["excerpt"]


@pytest.mark.parametrize(("path", "is_link"), [("junit/a/b.xml", True), ("junit/../../../b.xml", False), ("b", False)])
def test_cause_links_only_to_a_file_among_the_builds_logs(path, is_link):
    report = sample_report()
    report["builds"][1]["logs"] = {"junit": "junit"}
    report["builds"][1]["causes"][0]["path"] = path
    assert (f'href="./{path}"' in render_html(typed(report), {})) == is_link
