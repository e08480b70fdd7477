"""Which commands may take a requirement away."""

import pytest

from ebmend.requirements.commands import may_remove
from ebmend.requirements.model import Need, UnmetNeed

MISSING = UnmetNeed(None, Need("opencv-python", ">=4", "run", "pyproject.toml"), "missing")
LICENSE = UnmetNeed(None, Need("setuptools", ">=77", "backend", "`license` in pyproject.toml"), "version")
VERSION = """sed -i 's/^dynamic = .*version.*/version = "1"/g' pyproject.toml && """


@pytest.mark.parametrize(
    ("command", "unmet", "expected"),
    [
        (VERSION, MISSING, False),
        (VERSION, LICENSE, False),
        ("""sed -i 's/"BSD-3-Clause"/{text = "BSD-3-Clause"}/' pyproject.toml &&""", LICENSE, True),
        (VERSION, MISSING._replace(fault="version"), True),
        (VERSION + "sed -i -e '/cmake/d' -e '/^licen/d' pyproject.toml && ", LICENSE, True),
        ("""sed -i "/cmake/d" pyproject.toml && FLAG=1 """, MISSING, False),
        ("sed -i '/opencv/d' pyproject.toml && ", MISSING, True),
        ("sed -i '/^dependencies/d' pyproject.toml && ", MISSING, True),
        ("sed -i '/==/d' pyproject.toml && ", MISSING, True),
        ("sed -i '12d' pyproject.toml && ", MISSING, True),
        ("sed -i '/start/,/end/d' pyproject.toml && ", MISSING, True),
        ("sed -i 's/cmake//;/opencv/d' pyproject.toml && ", MISSING, True),
        ("""sed -i "/$NAME/d" pyproject.toml && """, MISSING, True),
        (VERSION + "cp other.toml pyproject.toml && ", MISSING, True),
    ],
)
def test_only_a_plain_sed_about_something_else_leaves_a_need_certain(command, unmet, expected):
    assert may_remove(command, unmet) == expected
