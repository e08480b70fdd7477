"""The code that runs inside the site's eb."""

import ast
import os

import pytest

from ebmend.eb.inside.keep import keep_junit
from ebmend.eb.program import HOOKS
from support.builds import JUNIT
from support.recipes import write

FILES = sorted(HOOKS.glob("*.py"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_is_python_3_6(path):
    tree = ast.parse(path.read_text(), feature_version=(3, 6))
    # Python 3.6 evaluates annotations, and knows neither `list[str]` nor `str | None`.
    annotations = [getattr(node, field, None) for node in ast.walk(tree) for field in ("annotation", "returns")]
    for node in (inner for annotation in annotations if annotation for inner in ast.walk(annotation)):
        assert not isinstance(node, ast.BinOp), node.lineno
        assert not (isinstance(node, ast.Subscript) and ast.unparse(node.value).islower()), node.lineno
    assert not {"removeprefix", "removesuffix"} & {getattr(node, "attr", None) for node in ast.walk(tree)}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_imports_nothing_that_the_python_of_the_site_may_lack(path):
    nodes = list(ast.walk(ast.parse(path.read_text())))
    names = [node.module or "ebmend" for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert not {name.partition(".")[0] for name in names} & {"ebmend", "__future__", "dataclasses", "tomllib"}


def test_only_new_junit_files_are_kept(tmp_path):
    build, kept = tmp_path / "build", tmp_path / "kept"
    write(build / "a/results.xml", JUNIT)
    write(build / "test/test-reports/cut-off.xml", "<?xml")
    write(build / "a/settings.xml", "<settings/>")
    write(build / ".git/results.xml", JUNIT)
    os.utime(write(build / "shipped.xml", JUNIT), (10, 10))
    (build / "link.xml").symlink_to(write(tmp_path / "outside.xml", JUNIT))
    os.mkfifo(build / "pipe.xml")
    keep_junit(str(build), str(kept), since=100)
    assert sorted(str(path.relative_to(kept)) for path in kept.rglob("*.xml")) == [
        "a/results.xml",
        "test/test-reports/cut-off.xml",
    ]
