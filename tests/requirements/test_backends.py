"""What a pyproject.toml needs of its build backend."""

import pytest

from ebmend.requirements.declared import python_needs
from support.package_index import project

OWN = "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'hooks'\nbackend-path = ['own']\n"
SCM = "[build-system]\nrequires = ['setuptools-scm']\n[tool.setuptools_scm]\n[project]\ndynamic = ['version']\n"
FLIT = "[build-system]\nrequires = ['flit_core']\nbuild-backend = 'flit_core.buildapi'\n"


@pytest.mark.parametrize(
    ("text", "others", "expected"),
    [
        (
            f"{OWN}[project]\nlicense = 'MIT'",
            {"own/hooks.py": "from setuptools import build_meta as _orig\n"},
            ["setuptools", "setuptools>=77", "packaging>=24.2"],
        ),
        (OWN, {"own/hooks/__init__.py": "from setuptools.build_meta import *\n"}, ["setuptools"]),
        (f"{OWN}[project]\nlicense = 'MIT'", {"own/hooks.py": "if a:\n    from setuptools import build_meta\n"}, []),
        (OWN.replace("'own'", "'/etc'"), {}, []),
        (f"{FLIT}[tool.flit.metadata]", {}, ["flit_core", "flit-core<4"]),
        ("build-system.requires = ['versioneer']", {"setup.py": "import versioneer\n"}, ["versioneer"]),
        ("build-system.requires = ['versioneer']", {"setup.py": "import versioneer\n", "versioneer.py": "a"}, []),
        (SCM, {}, ["setuptools-scm"]),
        (SCM, {"setup.py": "setup(version='1')"}, []),
        (f"{SCM}[tool.setuptools.dynamic]\nversion.attr = 'a.b'", {}, []),
        (SCM.replace("dynamic = ['version']", "version = '1'"), {}, []),
    ],
)
def test_what_no_build_can_do_without(text, others, expected):
    files = others | {"pyproject.toml": text}
    needs = python_needs(lambda path: files.get(path, ""), [], [], {"python_version": "3.12"}, is_patched=False)
    assert [str(need) for need in needs if need.kind == "backend"] == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "code"), [("scipy", 0), ("app", 1)])
def test_scipys_easyblock_needs_no_meson_python(site, ebmend, name, code):
    site.publish(name, "1.10", project(backend=("mesonpy", "meson-python")))
    done = site.run(ebmend, "check", site.bundle(name, "1.10"), "--all-sources")
    assert done.code == code, done.out
