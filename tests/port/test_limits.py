"""Large and repetitive files, under a cap on memory and time."""

import pytest

from support.porting import diff, write

pytestmark = pytest.mark.slow


@pytest.fixture
def port_capped(tmp_path, ebmend):
    def run(old, patched, new, name="a.txt"):
        write(tmp_path / "old", {name: old}), write(tmp_path / "new", {name: new})
        (tmp_path / "a.patch").write_bytes(diff(old, patched, name))
        args = "a.patch", "--old-source=old", "--new-source=new", "--dry-run", "--format=json"
        return ebmend("patch", "port", *args, capped=True).json["patches"][0]

    return run


def test_a_repetitive_file(port_capped):
    old = "    x, 0,\n" * 4000
    patched = "".join("    y, 0,\n" if number % 500 == 250 else "    x, 0,\n" for number in range(4000))
    result = port_capped(old, patched, f"top\n{old}end\n")
    assert result["verdict"] == "kept"


def test_a_very_long_line_is_not_compared(port_capped):
    line = '"\\", 1' * 1_000_000
    result = port_capped(f"a = {line}\n", f"b = {line}\n", f"a = {line}2\n", "a.c")
    assert (result["verdict"], "too much differs" in result["review"][0]) == ("conflict", True)


def test_a_file_that_was_rewritten_is_not_compared_for_each_change(port_capped):
    old = "".join(f"option_number_{n} = compute({n})\nother_number_{n} = {n}\n" for n in range(200))
    result = port_capped(old, old.replace("compute", "c"), old.replace("number", "n"))
    assert "too much differs" in result["review"][-1]


def test_the_search_for_lost_changes_ends(port_capped):
    old = "".join(f"def test_{n}():\n    check_the_value({n})\n" for n in range(2010))
    result = port_capped(old, old.replace("check", "verify"), "pass\n", "t.py")
    assert (result["verdict"], "were not sought" in result["review"][0]) == ("conflict", True)
