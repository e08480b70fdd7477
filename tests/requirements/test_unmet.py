"""`unmet-requirement`, and `check --fix`."""

import hashlib
import re

import pytest

from ebmend import api
from support.archives import tar_bytes, write_archive
from support.bundles import CORE, PYTHON, BundleSite
from support.collections import add_recipe
from support.porting import diff
from support.recipes import write
from support.server import serving
from support.shared import public_input


def info(*requirements):
    return {"PKG-INFO": "Name: any\n" + "".join(f"Requires-Dist: {text}\n" for text in requirements)}


def backend(module, package):
    return {"pyproject.toml": f"[build-system]\nrequires = ['{package}']\nbuild-backend = '{module}'\n"}


@pytest.fixture
def site(tmp_path):
    return BundleSite(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        info("numpy>=1.20", "tomli; python_version < '3.11'", "pywin32; os_name == 'nt'", "pytest; extra == 'test'"),
        {"pyproject.toml": "[project]\ndependencies = ['numpy>=1.20']\n"} | info("stale"),
        {"setup.py": "def main():\n    needs = ['numpy>=1.20']\n    needs += more\n    setup(install_requires=needs)"},
        {"setup.cfg": "[options]\ninstall_requires =\n    numpy>=1.20  # why\n"},
        {"src/a.egg-info/requires.txt": "[:python_version > '3']\nnumpy>=1.20\n\n[test]\npytest\n", "setup.py": ""},
    ],
)
def test_a_missing_package_is_found_with_the_recipe_that_has_it(site, files):
    [message] = site.unmet({"a": files})
    assert "a needs numpy>=1.20" in message and "SciPy-bundle-1-GCCcore-13.3.0.eb has it" in message
    assert site.unmet({"a": files}, [("SciPy-bundle", "1")]) == []


def test_a_wheel_is_read(site):
    path = site.recipe({"a": {"x": ""}}, options={"source_tmpl": "a-1.0-py3-none-any.whl"})
    files = {"a/__init__.py": "", "a-1.0.dist-info/METADATA": info("numpy")["PKG-INFO"]}
    write_archive(path.with_name("a.zip"), files).rename(path.with_name("a-1.0-py3-none-any.whl"))
    assert "numpy" in site.unmet()[0]


def test_names_versions_and_build_dependencies_are_held_to_what_pip_sees(site):
    packages = {"a": info("pyyaml", "My.Other", "numpy>=2", "hatchling"), "my_other": info("a~=2.0")}
    found = site.unmet(packages, [("SciPy-bundle", "1"), ("PyYAML", "6.0")], [("hatchling", "1")])
    said = ("has numpy 1.26 from SciPy-bundle", "which only the build has", "has a 1.0")
    assert [words in message for words, message in zip(said, found, strict=True)] == [True] * 3


@pytest.mark.slow
def test_a_backend_must_be_there_before_the_package_is_built(site):
    hatch, flit = backend("hatchling.build", "hatchling"), backend("flit_core.buildapi", "flit_core>=3")
    assert "needs hatchling to be built" in site.unmet({"a": hatch})[0]
    assert site.unmet({"a": hatch}, build=[("hatchling", "1")]) == []
    assert "installed after it" in site.unmet({"a": flit, "flit_core": info()})[0]
    assert site.unmet({"flit_core": info(), "a": flit}) == []


def test_requirements_are_read_after_the_patches(site):
    old = "setup(install_requires=['numpy', 'gone'])\n"
    site.recipe({"a": {"setup.py": old} | info("numpy", "gone")}, options={"patches": ["a.patch"]})
    for new, expected in (("'numpy'", 1), ("", 0)):
        write(site.path.with_name("a.patch"), diff(old, old.replace("'numpy', 'gone'", new), "setup.py"))
        assert len(site.unmet()) == expected


@pytest.mark.slow
def test_requirements_are_read_after_a_plain_sed(site):
    files = {"pyproject.toml": "[project]\ndependencies = ['numpy<1.1']\n"}
    for script, expected in (("s/<1.1//", 0), ("s/<1.0//", 1)):
        options = {"preinstallopts": f"sed -i '{script}' pyproject.toml && "}
        assert len(site.unmet({"a": files}, [("SciPy-bundle", "1")], options=options)) == expected


_LOOSEN = "sed -i 's/<1.1//' pyproject.toml"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"preconfigopts": f"{_LOOSEN} && "}, 1),
        ({"prebuildopts": f"{_LOOSEN} && "}, 1),
        ({"prebuildopts": f"{_LOOSEN} && ", "buildcmd": "make"}, 0),
        ({"prebuildopts": f"{_LOOSEN} && ", "use_pip": False}, 0),
        ({"preinstallopts": _LOOSEN}, 2),
        ({"preinstallopts": "sed -i 's/<1.1//' setup.py; "}, 1),
    ],
)
def test_a_sed_counts_only_if_it_would_take_effect_in_eb(site, options, expected):
    files = {"pyproject.toml": "[project]\ndependencies = ['numpy<1.1']\n"}
    assert len(site.unmet({"a": files}, [("SciPy-bundle", "1")], options=options)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "fails"),
    [
        ({"preinstallopts": "sed -i s/a/b/ setup.py && "}, True),
        ({"preinstallopts": "sed -i s/a/b/ setup.cfg; sed -i s/a/b/ setup.cfg setup.py && "}, True),
        ({"preinstallopts": "sed -i s/a/b/ setup.py && sed -i s/a/b/ setup.cfg; "}, False),
        ({"preinstallopts": "sed -i s/a/b/ setup.cfg && "}, False),
        ({"preinstallopts": "sed -i s/a/b/ setup.py && ", "buildcmd": "./make-setup"}, False),
        ({"preconfigopts": "sed -i s/a/b/ setup.py && "}, False),
    ],
)
def test_a_sed_on_an_absent_file_is_an_error_if_it_stops_the_build(site, options, fails):
    expected = ["the `sed` in `preinstallopts` fails, as the sources of a have no setup.py"] if fails else []
    assert site.unmet({"a": {"setup.cfg": ""}}, options=options) == expected


@pytest.mark.slow
def test_a_sed_that_breaks_pyproject_toml_is_an_error_that_fix_leaves(site, ebmend):
    files = {"pyproject.toml": "[project]\nlicense-files = [\n  'LICENSE',\n]\n"}
    path = site.recipe({"a": files}, options={"preinstallopts": "sed -i /license-files/d pyproject.toml && "})
    done = ebmend("check", path, "--fix", "--format=json")
    assert (done.code, done.json["fixed"], done.json["refused"]) == (1, [], [])
    assert any("the recipe's `sed` breaks it" in finding["message"] for finding in done.json["findings"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "needs = [f'a{b}', 'numpy']\nif os.name:\n    needs += c\nsetup(install_requires=needs)"},
        {"setup.py": "if 'X' in os.environ:\n    pass\nsetup(install_requires=read('requirements.txt'))"},
        {
            "pyproject.toml": "project.dynamic = ['dependencies']\n"
            "tool.setuptools.dynamic.dependencies.file = 'requirements.txt'",
            "setup.py": "os.environ",
        },
    ],
)
def test_what_is_written_out_is_certain_though_setup_py_looks_at_the_environment(site, files):
    assert "a needs numpy" in site.unmet({"a": info("numpy") | files | {"requirements.txt": "numpy\n"}})[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "options", "said"),
    [
        ({}, {"options": {"preinstallopts": "sed -i /numpy/d setup.py; "}}, "preinstallopts"),
        ({"setup.py": "f('numpy')\n"}, {"options": {"preinstallopts": "sed -i /numpy/d setup.py && "}}, "made without"),
        ({}, {"more": "sanity_pip_check = False"}, "sanity_pip_check"),
        ({}, {"dependencies": [("Unknown", "1")]}, "Unknown 1 has no recipe"),
        ({"setup.py": "if sys.platform == 'x':\n    open('ran', 'w')\nsetup(install_requires=f())"}, {}, "computes"),
    ],
)
def test_what_cannot_be_known_is_a_note(site, ebmend, files, options, said):
    result = ebmend("check", site.recipe({"a": info("numpy") | files}, **options), "--format=json").json
    assert not [finding for finding in result["findings"] if finding["rule"] == "unmet-requirement"]
    assert any("may lack numpy" in note and said in note for note in result["recipes"][0]["notes"])


@pytest.mark.parametrize("name", ["pyproject.toml", "setup.py", "setup.cfg", "PKG-INFO"])
@pytest.mark.parametrize("text", ["\0[(install_requires", "project = 1\nbuild-system = []", "Requires-Dist: a >>= ;"])
def test_damaged_metadata_gives_no_finding(site, name, text):
    assert site.unmet({"a": {name: text}}) == []


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[project]\nrequires-python = '>= 3.13'\n", "PKG-INFO": "Requires-Python: >=3\n"},
        {"setup.py": "setup(\n    python_requires='>=3.8, <3.12',\n)\n"},
        {"setup.cfg": "[options]\npython_requires = !=3.12.*\n"},
        {"setup.py": "setup(python_requires=LEAST)\n", "PKG-INFO": "Name: a\nRequires-Python: ~=3.13\n"},
    ],
)
def test_a_package_for_another_python_is_an_error_that_has_no_fix(site, ebmend, files):
    [message] = site.unmet({"a": files})
    assert "a needs Python" in message and "but the recipe has Python 3.12.3" in message
    assert "--fix" not in ebmend("check", site.path).out
    assert not site.unmet({"a": files}, options={"installopts": "--ignore-requires-python"})


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[project]\nrequires-python = '>=3.9,<=3.13'\n", "PKG-INFO": "Requires-Python: >=4\n"},
        {"pyproject.toml": "[project]\nname = 'a'\n", "setup.py": "setup(\n    python_requires='>=4',\n)\n"},
        {"setup.py": "setup(\n    # python_requires='>=4',\n)\n"},
        {"PKG-INFO": "Requires-Python: >=3.13.*\n"},  # pip ignores limits that are not valid
        {"PKG-INFO": "Name: a\n\nRequires-Python: >=4\n"},
        {"PKG-INFO": f"Requires-Python: {'!=3.1.*,' * 24}   <3.14\n"},  # its first 200 characters end in `<3.1`
    ],
)
def test_only_the_limits_on_python_that_pip_would_see_count(site, files):
    assert not site.unmet({"a": files})


def test_a_sed_may_lift_the_limit_on_python(site):
    files = {"pyproject.toml": "[project]\nrequires-python = '<3.12'\n", "PKG-INFO": "Requires-Python: <3.12\n"}
    for script, expected in (("s/3.12/4/", 0), ("/requires-python/d", 0), ("s/3.11/4/", 1)):
        options = {"preinstallopts": f"sed -i '{script}' pyproject.toml && "}
        assert len(site.unmet({"a": files}, options=options)) == expected


@pytest.mark.slow
def test_fix_adds_dependencies_and_then_extensions_with_their_own_requirements(site, ebmend, monkeypatch):
    site.recipe({"a": info("numpy", "Rare-Thing<3") | backend("hatchling.build", "hatchling")})
    releases = {
        "rare_thing-2.0": info("rare") | {"thing/__init__.py": ""},
        "rare-1.0": info() | {"rare.py": ""},
    }
    with serving(monkeypatch) as server:
        for stem, files in releases.items():
            data = tar_bytes({f"{stem}/{name}": text for name, text in files.items()}, compression="gz")
            name, url = stem.partition("-")[0], server.answer(f"/files/{stem}.tar.gz", data)
            others = [
                "3.0.tar.gz'",
                "2.9rc1.tar.gz'",
                "2.8.tar.gz' data-yanked",
                '2.7.tar.gz\' data-requires-python="&gt;=4"',
            ]
            page = f"<a href='{url}#sha256={hashlib.sha256(data).hexdigest()}'>"
            page += "".join(f"<a href='{name}-{other}>" for other in others if name == "rare_thing")
            server.answer(f"/simple/{name.replace('_', '-')}/", page.encode())
        env, before = (
            {"EBMEND_OFFLINE": "", "EASYBUILD_SOURCEPATH": site.root.parent / "sources"},
            site.path.read_text(),
        )
        assert "+    ('rare', '1.0', {" in ebmend("check", site.path, "--fix", "--dry-run", env=env).out
        assert site.path.read_text() == before
        done = ebmend("check", site.path, "--fix", "--format=json", env=env).json
    assert (len(done["fixed"]), done["refused"]) == (4, [])
    assert not [finding for finding in done["findings"] if finding["rule"] == "unmet-requirement"]
    recipe = api.read_recipe(site.path)
    assert sorted(recipe.dependencies) == [PYTHON, ("SciPy-bundle", "1"), ("hatchling", "1")]
    sources = [(source.name, bool(source.sha256)) for source in recipe.sources]
    assert sources == [("rare-1.0.tar.gz", True), ("rare_thing-2.0.tar.gz", True), ("a-1.0.tar.gz", False)]
    assert "'modulename': 'thing'" in site.path.read_text()


@pytest.mark.slow
def test_fix_says_why_it_cannot_and_leaves_what_is_ignored(site, ebmend):
    before = site.recipe({"a": info("rare")}).read_text()
    done = ebmend("check", site.path, "--fix")
    assert (done.code, "not fixed: cannot add rare: --offline" in done.out, site.path.read_text()) == (1, True, before)
    before = site.recipe({"a": info("numpy")}, more="# ebmend: ignore-file[unmet-requirement]").read_text()
    ebmend("check", site.path, "--fix")
    assert site.path.read_text() == before


@pytest.mark.slow
def test_port_warns_of_a_new_requirement_and_knows_the_recipes_versions(site, ebmend):
    old = "setup(install_requires=['numpy<1.24'])\n"
    site.recipe({"a": {"setup.py": old}}, [("SciPy-bundle", "1")], options={"patches": ["a-1.0_pin.patch"]})
    write(site.path.with_name("a-1.0_pin.patch"), diff(old, old.replace("<1.24", ""), "setup.py"))
    site.archive("a-2.0", {"setup.py": old.replace("<1.24'", "<2', 'pyyaml'")})
    ported = ebmend("port", site.path, "--to=2.0", "--part=a", "--dry-run", "--format=json").json
    assert [(patch["verdict"], patch["review"]) for patch in ported["patches"]] == [("upstream", [])]
    assert ["PyYAML-6.0-GCCcore-13.3.0.eb has it" in found["message"] for found in ported["findings"]] == [True]


@pytest.mark.torch
def test_pytorch_needs_sympy_and_the_plugins_of_its_test_runner(tmp_path):
    public, source = public_input("recipes"), public_input("pytorch-2.6.0.gz")
    original = public / "p/PyTorch/PyTorch-2.6.0-foss-2024a.eb"
    lines = original.read_text().splitlines(True)
    lacking = [line for line in lines if not line.startswith(("    ('sympy'", "    ('pytest-flakefinder'"))]
    for kept, expected in ((lines, []), (lacking, ["sympy", "pytest-flakefinder"])):
        checked = api.check(
            write(tmp_path / original.name, "".join(kept)), api.Options(robot_paths=public), source=source
        )
        found = [finding.message for finding in checked.findings if finding.rule == "unmet-requirement"]
        assert [f"; {name}-" in message for name, message in zip(expected, found, strict=True)] == [True] * len(
            expected
        )


def test_a_build_requirement_is_a_finding_only_if_setup_py_always_imports_it(site):
    project = {"pyproject.toml": "[build-system]\nrequires = ['cython>=3']\n"}
    [message] = site.unmet({"a": project | {"setup.py": "from Cython.Build import cythonize\n"}})
    assert "needs cython to be built (setup.py)" in message
    assert site.unmet({"a": project | {"setup.py": "try:\n    import Cython\nexcept ImportError:\n    pass\n"}}) == []


def test_a_command_on_another_file_does_not_excuse_a_missing_backend(site):
    for command, expected in (("sed -i /x/d setup.cfg", 1), ("cp x setup.cfg", 1), ("cp x pyproject.toml", 0)):
        options = {"preinstallopts": f"{command}; "}
        assert len(site.unmet({"a": backend("hatchling.build", "hatchling")}, options=options)) == expected


def test_a_license_expression_needs_a_recent_setuptools_and_fix_adds_it(site, ebmend):
    add_recipe(site.root, "setuptools", "80.9", CORE, [PYTHON], body="exts_list = [('setuptools', '80.9')]")
    assert site.unmet({"a": {"pyproject.toml": "[project]\nlicense = {text = 'MIT'}\n"}}) == []
    [message] = site.unmet({"a": {"pyproject.toml": "[project]\nlicense = 'MIT'\n"}})
    assert "needs setuptools>=77" in message and "has setuptools 70.0" in message
    assert "added ('setuptools', '80.9') to `builddependencies`" in ebmend("check", site.path, "--fix").out
    assert site.unmet() == []


def test_fix_takes_an_extension_to_the_newest_release_that_all_its_users_allow(site, ebmend, monkeypatch):
    path = site.recipe({"old": info(), "a": info("old>=2"), "b": info("old<3")})
    sha256 = hashlib.sha256(path.with_name("old-1.0.tar.gz").read_bytes()).hexdigest()
    text = path.read_text().replace("'old', '1.0', {}", f"'old', '1.0', {{'checksums': ['{sha256}']}}")
    write(path, text.replace("version = '1.0'", "version = '7'"))
    data = tar_bytes({"Old-2.5/PKG-INFO": "Name: Old\n"}, compression="gz")
    with serving(monkeypatch) as server:
        url = server.answer("/files/Old-2.5.tar.gz", data)
        server.answer("/simple/old/", f"<a href='{url}'><a href='Old-3.0.tar.gz'>".encode())
        env = {"EBMEND_OFFLINE": "", "EASYBUILD_SOURCEPATH": site.root.parent / "sources"}
        done = ebmend("check", path, "--fix", "--format=json", env=env).json
    assert ["took old from 1.0 to 2.5, as a needs old>=2" in sentence for sentence in done["fixed"]] == [True]
    assert not [finding for finding in done["findings"] if finding["rule"] == "unmet-requirement"]
    first = api.read_recipe(path).sources[0]
    assert (first.name, first.sha256) == ("Old-2.5.tar.gz", hashlib.sha256(data).hexdigest())


def test_fix_adds_a_bundle_once_and_takes_the_version_that_the_generation_uses(site, ebmend):
    for version in ("0.29", "3.0"):
        add_recipe(site.root, "Cython", version, CORE, [PYTHON])
    add_recipe(site.root, "user", "1", CORE, build=[("Cython", "3.0")])
    site.recipe({"a": info("numpy", "pyyaml", "scipy", "cython")})
    assert len(ebmend("check", site.path, "--fix", "--format=json").json["fixed"]) == 3
    added = [("Cython", "3.0"), ("PyYAML", "6.0"), PYTHON, ("SciPy-bundle", "1")]
    assert sorted(api.read_recipe(site.path).dependencies) == added


def test_a_python_package_does_not_provide_another_that_has_python_added_to_its_name(site):
    body = f"sources = ['meson-1.4.tar.gz']\nchecksums = ['{'a' * 64}']"
    meson = add_recipe(site.root, "Meson", "1.4", CORE, [PYTHON], body=body)
    write(meson, meson.read_text().replace("'Bundle'", "'PythonPackage'"))
    [message] = site.unmet({"a": backend("mesonpy", "meson-python")}, build=[("Meson", "1.4")])
    assert "needs meson-python" in message and "has it" not in message


def test_a_patch_to_the_setup_file_is_applied_on_top_of_the_others_that_it_needs(site):
    old = "setup(install_requires=['gone'])\n"
    site.recipe({"a": {"setup.py": old, "a.py": "one\n"}}, options={"patches": ["1.patch", "2.patch"]})
    write(site.path.with_name("1.patch"), diff("one\n", "two\n", "a.py"))
    second = diff("two\n", "three\n", "a.py") + diff(old, old.replace("gone", "numpy"), "setup.py")
    write(site.path.with_name("2.patch"), second)
    [message] = site.unmet()
    assert "a needs numpy" in message


def test_a_bundles_own_extension_is_known_by_the_name_of_its_file(site):
    options = {"source_tmpl": "soup4-%(version)s.tar.gz", "checksums": ["a" * 64]}
    add_recipe(site.root, "Soup", "4.1", CORE, [PYTHON], body=f"exts_list = [(name, version, {options})]")
    assert site.unmet({"a": info("soup4>=4")}, [("Soup", "4.1")]) == []


def test_a_backend_moves_up_with_what_it_imports(site, ebmend):
    site.recipe({"a": backend("flit_core.buildapi", "flit_core"), "b": info(), "c": info(), "flit_core": info("c")})
    assert ebmend("check", site.path, "--fix", "--offline").code == 0
    assert re.findall(r"\('(\w+)', '1.0'", site.path.read_text()) == ["c", "flit_core", "a", "b"]
