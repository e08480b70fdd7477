"""What porting says where upstream has done something similar."""

import pytest

from support.porting import BASE

ENTRY = "        Decorate(\n            tolerance({}),\n            'TestCommon', '{}')"
FIRST, OURS, OTHER = (
    ENTRY.format(*pair) for pair in (("1e-5", "test_refs"), ("2e-5", "test_out"), ("3e-5", "test_mps"))
)
INFO = "info = OpInfo(\n    'multiply_batches',\n    decorators=[\n{}\n    skips=(),\n    inputs=batch_samples)\n"


def test_an_item_that_upstream_has_elsewhere_in_the_same_list_is_upstream(port):
    old, patched = INFO.format(f"{FIRST}],"), INFO.format(f"{FIRST},\n{OURS},\n    ],")
    new = INFO.format(f"{FIRST},\n{OTHER},\n{OURS},\n{OTHER},\n    ],")
    result, _ = port(patched, new, old)
    assert (result.verdict, result.review) == ("upstream", ())


def test_the_same_item_in_the_next_list_is_not_taken_for_it(port):
    old, patched = INFO.format(f"{FIRST}],"), INFO.format(f"{FIRST},\n{OURS},\n    ],")
    result, _ = port(patched, INFO.format(f"{FIRST},\n{OTHER}],\n    others=[\n{OURS}],"), old)
    assert result.verdict != "upstream" or result.review


def test_an_option_that_would_be_given_twice_is_named(port):
    line = "        release_values(values)\n"
    patched = BASE.replace(line, "        options = options + ['--junit-xml-reruns']\n" + line)
    result, _ = port(patched, BASE.replace(line, "        flags.append('--junit-xml-reruns')\n" + line))
    assert any("--junit-xml-reruns" in note and "twice" in note for note in result.review)


@pytest.mark.parametrize(
    ("new", "said"),
    [
        ("sum_up(values[1:])", "the reason for it may be gone"),
        ("compute_total(list(values), begin=1)", "probably still wanted"),
        ("numpy.add_exactly(items, 0)", "may have its own fix"),
    ],
)
def test_a_conflict_says_whether_its_cause_is_still_there(port, new, said):
    call = "compute_total(values, start=0)"
    result, _ = port(BASE.replace(call, "add_exactly(*values)"), BASE.replace(call, new))
    assert result.verdict == "conflict" and said in result.review[0]


def test_a_conflict_of_an_insertion_quotes_no_empty_line(port):
    old = "void\nf(void)\n{\n    if (a)\n        b();\n    c();\n}\n"
    result, _ = port(
        old.replace("    c", "    release();\n    c"),
        {"f.c": "void\nf(void)\n{\n    x();\n\n    y();\n}\n"},
        old,
        "f.c",
    )
    assert result.verdict == "conflict" and "upstream rewrote it" in result.review[0]


def test_a_note_with_two_doubts_ends_with_its_question(port):
    old = "first_of_all_steps();\nreturn_the_result();\nlast_of_all_steps();\nend_of_the_file();\n"
    added = "store_the_result();\n"
    new = old.replace("return_the_result();\n", f"x = 1;\n{added}y = 2;\n") + "return_the_result();\n"
    result, _ = port(old.replace("return_the_result();\n", added), {"f.c": new}, old, "f.c")
    assert "may live on at f.c:7" in result.review[0] and result.review[0].endswith("does that do the same?")
