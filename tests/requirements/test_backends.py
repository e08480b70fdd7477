"""What a pyproject.toml needs of its build backend."""

import pytest

from ebmend.requirements.declared import python_needs
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project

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
        (SCM.partition("[project]")[0].replace("scm'", "scm>=9'"), {}, ["setuptools-scm", "setuptools-scm>=9"]),
        (SCM.partition("[project]")[0], {"setup.cfg": "[metadata]\nversion = 1"}, []),
        (SCM.partition("[tool")[0], {"setup.py": "setup(use_scm_version=True)"}, ["setuptools-scm"]),
        ("[tool.a]", {"setup.py": "setup(use_scm_version=True)"}, ["setuptools-scm"]),
        ("", {"setup.py": "setup(version='1', setup_requires=['pbr'])"}, ["pbr"]),
        ("", {"setup.cfg": "[options]\nsetup_requires =\n  pbr"}, ["pbr"]),
        ("[tool.a]", {"setup.py": "setup(version='1', setup_requires=['pbr'])"}, []),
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


@pytest.mark.slow
def test_what_setup_py_would_download_gets_a_note(site, ebmend):
    site.publish("app", "1.0", {"setup.py": "setup(version='1.0', setup_requires=['pytest-runner'])"})
    done = site.run(ebmend, "check", site.bundle("app", "1.0"), "--all-sources")
    assert (done.code, "pytest-runner, but setup.py may download that" in done.out) == (0, True), done.out


@pytest.mark.slow
@pytest.mark.parametrize(("hatchling", "code"), [("1.21", 1), ("1.22", 0)])
def test_a_newer_hatchling_takes_the_version_of_a_release_from_its_metadata(site, ebmend, hatchling, code):
    site.provider("hatchling", hatchling, OLD, {"hatchling": hatchling})
    files = project(backend=("hatchling.build", "hatchling", "hatch-vcs"), more="[tool.hatch.version]\nsource = 'vcs'")
    site.publish("app", "1.0", files | {"PKG-INFO": "Version: 1.0\n"})
    done = site.run(ebmend, "check", site.bundle("app", "1.0", build=[("hatchling", hatchling)]), "--all-sources")
    assert (done.code, "hatch-vcs" in done.out) == (code, bool(code)), done.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tags", "code"), [("cp312-cp312", 0), ("cp311-cp311", 1), ("cp39-abi3", 0), ("cp313-abi3", 1)]
)
def test_a_wheel_must_be_for_the_recipes_python(site, ebmend, tags, code):
    site.publish("lib", "1")
    site.publish("app", "1.0")
    path = site.bundle("app", "1.0", [("lib", "1", {"source_tmpl": f"lib-1-{tags}-manylinux_2_28_x86_64.whl"})])
    done = ebmend("check", path)
    assert (done.code, "lib needs a wheel for Python 3.12" in done.out) == (code, bool(code)), done.out


@pytest.mark.parametrize(("code", "kind"), [("", "backend"), ("try:\n    import Cython\nexcept: pass", "build")])
def test_cython_is_not_certain_if_setup_py_only_tries_it(code, kind):
    files = {"pyproject.toml": "build-system.requires = ['cython']", "setup.py": code}
    needs = python_needs(lambda path: files.get(path, ""), [], ["a.pyx"], {"python_version": "3.12"}, is_patched=False)
    assert [need.kind for need in needs] == [kind]


@pytest.mark.slow
@pytest.mark.parametrize(("setuptools", "code"), [("44.1", 0), ("70.0", 1)])
def test_only_python_2s_setuptools_downloads_a_version_plugin_despite_a_pyproject_toml(site, ebmend, setuptools, code):
    add_recipe(site.root, *PYTHON[OLD], OLD, body=f"exts_list = [('setuptools', {setuptools!r})]")
    site.publish("app", "1.0", {"pyproject.toml": SCM, "setup.py": "setup(setup_requires=['setuptools_scm'])"})
    assert site.run(ebmend, "check", site.bundle("app", "1.0"), "--all-sources").code == code
