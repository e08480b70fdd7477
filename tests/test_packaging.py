"""A wheel has all that ebmend needs away from the checkout."""

import importlib.metadata
import re
import shutil
import subprocess
import sys

import pytest

from support.builds import modules_cache, modules_tool, new_workshop  # noqa: F401
from support.recipes import PATCH, write
from support.shared import ROOT


def python(*args, **options):
    done = subprocess.run([sys.executable, *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def has_build_backend():
    versions = [found.version for found in importlib.metadata.distributions(name="setuptools")]
    return bool(versions) and int(versions[0].partition(".")[0]) > 70


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """ebmend alone; its dependencies are those of the tests."""
    work = tmp_path_factory.mktemp("wheel")
    source = work / "source"
    shutil.copytree(ROOT / "tools", source / "tools", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    isolation = ["--no-build-isolation"] if has_build_backend() else []
    python("-m", "pip", "wheel", "--no-deps", *isolation, "--wheel-dir", work, source)
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", work / "site", *work.glob("*.whl"))
    return work / "site"


@pytest.mark.slow
def test_wheel_has_every_file_of_the_package(installed):
    def files(root):
        return {path.relative_to(root) for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc"}

    assert files(installed / "ebmend") == files(installed.parent / "source/tools/ebmend")
    assert {path.name.partition("-")[0] for path in installed.iterdir()} == {"bin", "ebmend"}


def test_installed_command_checks_and_builds(installed, new_workshop, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PYTHONPATH", str(installed))
    shop, command = new_workshop(), installed / "bin/ebmend"
    write(shop.root / "shout.patch", PATCH)
    recipe = shop.recipe("demo", patches=["shout.patch"])
    assert "1 of 1 patch applies" in python(command, "check", recipe, "--sourcepath", shop.sources, cwd=shop.root)
    built = shop.build(recipe, program=[sys.executable, command])
    assert built.statuses == [("demo", "success")]
    assert f"{installed}/ebmend/eb/inside/hooks.py" in built.log("demo", "easybuild.log")


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as Debian 12 has it, matches those wrongly. An atomic group does the same job."""
    sources = [path for path in (ROOT / "tools/ebmend").rglob("*") if path.suffix in (".py", ".toml")]
    pattern = re.compile(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+")
    assert sources and [path.name for path in sources if pattern.search(path.read_text())] == []
