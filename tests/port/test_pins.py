"""Patches that loosen or drop a requirement whose limits upstream has changed."""

import pytest

from ebmend.port.model import OriginalPatch
from ebmend.port.series import port_series
from support.porting import VERSIONS, diff, gnu, write

SETUP = "setup(\n    install_requires=[\n        'requests',\n{}        'tabulate>=0.8',\n    ],\n)\n"


def in_setup(requirement):
    return SETUP.format(f"        '{requirement}',\n" if requirement else "")


@pytest.fixture
def port(tmp_path, settings):
    def run(old, patched, new, have=None, name="setup.py"):
        trees = write(tmp_path / "old", {name: old}), write(tmp_path / "new", {name: new})
        patches = [OriginalPatch("pin.patch", diff(old, patched, name))]
        [result] = port_series(patches, *trees, VERSIONS, settings, version_of={"numpy": have}.get)
        if result.carried:
            gnu(result.data, trees[1])
        return result, (trees[1] / name).read_text()

    return run


@pytest.mark.parametrize(
    ("old", "patched", "new", "have", "expected"),
    [
        ("numpy>=1.20,<1.24", "numpy>=1.20", "numpy>=1.22,<2", None, "numpy>=1.22"),
        ("numpy==1.20.1", "numpy>=1.20.1", "numpy==1.26.0", None, "numpy>=1.26.0"),
        ("numpy~=1.20", "numpy", "numpy >=1.22, <2", None, "numpy"),
        ("numpy>=1.25,<2", "numpy>=1.24,<2", "numpy>=1.26,<3", None, "numpy>=1.24,<3"),
        ("numpy<1.24", None, "numpy<2", None, None),
        ("numpy[all]~=1.0", "numpy~=1.2", "numpy[all]>=1.0.2,<2", None, "numpy>=1.0.2,<2"),
        ("numpy<1.24", "numpy<1.25", "numpy>=1.22,<2", "2.1.0", "numpy>=1.22"),
        ("numpy==1.20.1", "numpy>=1.20.1", "numpy==1.26.4", "1.26.0", "numpy<=1.26.4"),
    ],
)
def test_the_intent_is_carried_to_upstreams_new_limits(port, old, patched, new, have, expected):
    result, text = port(in_setup(old), in_setup(patched), in_setup(new), have)
    assert (result.verdict, text) == ("merged", in_setup(expected))
    assert "upstream" in result.review[0] and "numpy" in result.review[0]


@pytest.mark.parametrize(
    ("patched", "new", "have", "is_sure"),
    [
        ("numpy", "numpy<2", "1.26.4", True),
        (None, "numpy<2", "1.26.4", True),
        ("numpy<1.25", "numpy>=1.22,<2", None, False),
    ],
)
def test_the_patch_goes_where_upstream_allows_enough(port, patched, new, have, is_sure):
    result, _ = port(in_setup("numpy<1.24"), in_setup(patched), in_setup(new), have)
    assert (result.verdict, not result.review) == ("upstream", is_sure)


@pytest.mark.parametrize(
    ("name", "layout", "limits"),
    [
        ("pyproject.toml", '[tool.poetry.dependencies]\nnumpy = "{}"\n', ("^1.20", ">=1.20", "^1.22", ">=1.22")),
        ("PKG-INFO", "Name: demo\nRequires-Dist: numpy ({})\n", (">=1,<2", ">=1", ">=1.5,<3", ">=1.5")),
        ("requirements.txt", "numpy{}  # why\n", ("==1.20", "", "==1.22", "")),
        ("setup.py", "setup(install_requires=['a<2', 'numpy{}'])\n", ("<2", "", "<3", "")),
    ],
)
def test_each_way_to_write_a_requirement_keeps_its_form(port, name, layout, limits):
    *texts, expected = map(layout.format, limits)
    assert port(*texts, name=name)[1] == expected


def test_a_tighter_limit_is_left_to_a_person(port):
    assert port(*map(in_setup, ("numpy<1.24", "numpy<1.22", "numpy<2")))[0].verdict == "conflict"
