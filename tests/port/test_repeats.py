"""Upstream has taken a patch and then edited it, and other patches build on that one."""

import itertools

import pytest

from ebmend.port.model import OriginalPatch
from ebmend.port.series import port_series
from support.porting import BASE, VERSIONS, diff, write

OLD = """#include "shelf.h"

int
shelf_add(struct shelf *shelf, struct book *book)
{
    if (book == NULL) {
        release_the_lock(shelf);
        report_failure(shelf, book);
        return -1;
    }
    prepare_the_book(book);
    append_the_book(shelf, book);
    update_the_catalogue(shelf);
    return 0;
}

void
shelf_reset(struct shelf *s)
{
    clear_all_books(s);
    forget_the_owner(s);
    notify_the_readers(s);
}
"""
PREPARE, OWNER = "    prepare_the_book(book);\n", "    forget_the_owner(s);\n"
EDITION = "            other->edition == book->edition &&\n"
LOOP = f"""    other = shelf->first_book;
    while (other != NULL) {{
        if (other->author == book->author &&
{EDITION}            other->title == book->title)
            return SHELF_HAS_IT_ALREADY;
        other = other->next_book;
    }}
"""
WITH_LOOP = OLD.replace(PREPARE, PREPARE + LOOP)
GUARDED = WITH_LOOP.replace("while (", "while (book && ")


def before(text, line, added):
    return text.replace(line, added + line)


@pytest.fixture
def series(tmp_path, settings):
    """Port the patches that lead from each text to the next."""

    def run(texts, new):
        patches = [OriginalPatch(f"{n}.patch", diff(*pair, "s.c")) for n, pair in enumerate(itertools.pairwise(texts))]
        trees = write(tmp_path / "old", {"s.c": texts[0]}), write(tmp_path / "new", {"s.c": new})
        return port_series(patches, *trees, VERSIONS, settings)

    return run


@pytest.mark.parametrize("name", ["shelf_add", "shelf_insert"])
def test_a_block_that_upstream_took_and_edited_is_not_added_again(series, name):
    (result,) = series([OLD, WITH_LOOP], GUARDED.replace("shelf_add", name))
    assert result.verdict == "upstream"
    assert f"to {name} at line 12, without `while (other != NULL) {{`" in result.review[0]


def test_a_short_statement_that_upstream_has_further_down_is_not_repeated(series):
    new = OLD.replace("readers(s);\n", "readers(s);\n    s->size = 0;\n")
    (result,) = series([OLD, before(OLD, OWNER, "    s->size = 0;\n")], new)
    assert result.verdict == "upstream"
    assert "the same lines to shelf_reset at line 23" in result.review[0]


def test_a_guard_that_upstream_left_out_does_not_hide_the_repeat(series):
    new = before(OLD, PREPARE, "    book->depth = old_depth;\n")
    (result,) = series(
        [OLD, before(OLD, "    return 0;", "    if (book == NULL) {\n book->depth = old_depth;\n}\n")], new
    )
    assert result.verdict == "upstream"
    assert "without `if (book == NULL) {`" in result.review[0]


def test_a_python_statement_is_not_repeated(port):
    line = "        normalise_values(values)\n"
    result, _ = port(before(BASE, "        total =", line), before(BASE, "        release_values", line))
    assert result.verdict == "upstream"
    assert "TestMath.test_sum" in result.review[0]


def test_a_function_that_upstream_put_elsewhere_is_not_defined_again(series):
    function = f"static int\nshelf_has(struct shelf *shelf, struct book *book)\n{{\n{LOOP}}}\n\n"
    (result,) = series([OLD, before(OLD, "int\nshelf_add", function)], f"{OLD}\n{function}")
    assert result.verdict == "upstream"
    assert result.review


def test_the_same_line_in_another_function_does_not_drop_the_patch(series):
    line = "    invalidate_the_cache();\n"
    (result,) = series([OLD, before(OLD, OWNER, line)], before(OLD, PREPARE, line))
    assert result.verdict == "kept"


def test_another_check_with_the_same_clean_up_does_not_drop_the_patch(series):
    def check(condition):
        return (
            f"    if ({condition}) {{\n        release_the_lock(shelf);\n        report_failure(shelf, book);\n    }}\n"
        )

    new = before(OLD, "    return 0;", check("shelf->is_broken"))
    (result,) = series([OLD, before(OLD, PREPARE, check("book->pages > MOST"))], new)
    assert result.carried


def test_a_line_that_upstream_added_in_one_of_two_places_is_still_added_in_the_other(series):
    line = "    check_the_shelf(shelf);\n"
    new = before(OLD, PREPARE, line)
    (result,) = series([OLD, before(new, "    return 0;", line)], new)
    assert [hunk.verdict for hunk in result.hunks] == ["upstream", "refreshed"]


def test_half_of_a_block_is_not_carried_alone(series):
    opening = "    if (shelf->has_room) {\n"
    patched = before(before(OLD, PREPARE, opening), "    update_the", "    }\n")
    (result,) = series([OLD, patched], before(OLD, "    return 0;", f"{opening}        grow();\n    }}\n"))
    assert (result.verdict, result.data) == ("conflict", None)


def test_a_follow_up_that_upstream_took_too_is_dropped(series):
    results = series([OLD, WITH_LOOP, WITH_LOOP.replace(EDITION, "")], GUARDED.replace(EDITION, ""))
    assert [result.verdict for result in results] == ["upstream", "upstream"]


def test_a_follow_up_that_upstream_lacks_edits_upstreams_lines(series):
    base, follow_up = series([OLD, WITH_LOOP, WITH_LOOP.replace(EDITION, "")], GUARDED)
    assert (base.verdict, follow_up.verdict) == ("upstream", "refreshed")
    assert b"while (book && other" in follow_up.data
    assert f"-{EDITION}".encode() in follow_up.data


@pytest.mark.parametrize("edited", ["", EDITION + "            other->year == book->year &&\n"])
def test_a_patch_inherits_the_note_on_the_lines_that_it_edits(series, edited):
    shifted = before(WITH_LOOP, "int\nshelf_add", "static int count;\n" * 20)
    last = shifted.replace(EDITION, edited)
    texts = [OLD, WITH_LOOP, shifted, last, last.replace("the_owner", "all_owners")]
    base, between, follow_up, other = series(texts, OLD.replace("append_the", "insert_the"))
    assert base.carried
    assert base.review
    assert follow_up.verdict == "kept"
    assert "it edits lines from 0.patch, which has a review note" in follow_up.review[0]
    assert between.review == other.review == ()


def test_nothing_is_inherited_from_a_patch_with_no_note(series):
    results = series([OLD, WITH_LOOP, WITH_LOOP.replace(EDITION, "")], OLD + "\nint more;\n")
    assert [(result.verdict, result.review) for result in results] == [("kept", ())] * 2


def test_a_follow_up_of_a_conflict_is_not_dropped_without_a_note(series):
    first = OLD.replace(OWNER, "    forget_the_owner(s, 1);\n    log_for_debugging(s);\n")
    base, follow_up = series(
        [OLD, first, first.replace("    log_for_debugging(s);\n", "")], OLD.replace("owner(s)", "owner(s, 2)")
    )
    assert base.verdict == "conflict"
    assert "0.patch, which is in conflict" in follow_up.review[-1]


def test_changes_that_upstream_took_together_are_judged_together(series):
    old = before(OLD, "    return 0;", "    if (d < e)\n        *d++ = 0;\n\n")
    patched = before(OLD, "    return 0;", "    if (d >= e)\n        return -2;\n\n    *d++ = 0;\n")
    (result,) = series([old, patched], patched + "\nint more;\n")
    assert result.verdict == "upstream"


def test_a_patch_that_applies_is_not_kept_if_that_repeats_what_upstream_has(port):
    steps = "".join(f"    step_number_{number}(shelf)\n" for number in range(8))
    line, fourth = "    count_the_books(shelf)\n", "    step_number_4(shelf)\n"
    other = steps.replace("step", "task")
    old = f"def add(shelf):\n{steps}\n\ndef reset(shelf):\n{other}"
    patched = before(old, fourth, line).replace("task_number_4(shelf)", "task_number_4(None)")
    rewritten = "def reset(shelf):\n    task_number_4(*shelf.all, now=True)\n"
    new = f"def add(shelf):\n{steps}{line}\n\ndef clear(shelf):\n{other}{other}\n\n{rewritten}"
    result, _ = port(patched, new, old)
    assert result.verdict == "conflict"
    assert [hunk.verdict for hunk in result.hunks] == ["upstream", "conflict"]


@pytest.mark.parametrize(("head", "tail"), [("", "close_the_library();\n"), ("open_the_library();\n", "")])
def test_an_insertion_at_an_end_is_not_upstream_because_the_change_beside_it_is(series, head, tail):
    old = "{\n    x = 1;\n}\n"
    new = old.replace("1", "2")
    (result,) = series([old, head + new + tail], new)
    assert result.verdict != "upstream"
