"""Which release `check --fix` takes, and the limits that backends have."""

import pytest

from ebmend import api
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project
from support.porting import diff
from support.recipes import write

pytestmark = pytest.mark.slow

NUMPY, HATCH = ("SciPy-bundle", "1"), ("hatchling.build", "hatchling")


@pytest.fixture
def fix(site, ebmend):
    def run(files, *options, **recipe):
        if "/simple/app/" not in site.server.replies:
            site.publish("app", "1.0", files)
        site.path = site.bundle("app", "1.0", **recipe)
        return site.run(ebmend, "check", site.path, "--fix", *options).json

    return run


def test_the_newest_release_whose_own_requirements_can_be_met_is_taken(site, fix):
    site.publish("lib", "1.0")
    site.publish("lib", "2.0", project("numpy>=1.20"))
    site.publish("lib", "3.0", project(backend=("maturin", "maturin")))
    site.publish("lib", "4.0", project(backend=HATCH))
    site.publish("lib", "5.0", project("not-published"))
    site.publish("lib", "6.0", project("numpy>=2"))
    site.publish("lib", "7.0", **{"requires-python": ">=3.13"})
    site.publish("lib", "8.0", yanked="broken")
    [said] = fix(project("lib"), dependencies=[NUMPY])["fixed"]
    assert "added the extension lib 2.0" in said and "6.0 needs numpy>=2, and the recipe has numpy 1.26" in said


def test_a_new_extension_gets_the_name_of_its_only_package_in_a_shared_folder(site, fix):
    site.publish("acme_store_client", "0.4", project() | {"acme/store/__init__.py": "", "tests/unit/__init__.py": ""})
    fix(project("acme-store-client"))
    assert "'modulename': 'acme.store'" in site.path.read_text()


def test_a_module_is_found_in_maturins_folder_and_a_build_script_is_none(site, fix):
    site.publish("acme_core", "1", project() | {"python/acme/core/__init__.py": ""})
    site.publish("hollow", "1", project() | {"pdm_build.py": ""})
    fix(project("acme-core", "hollow"))
    assert "'modulename': 'acme.core'" in (text := site.path.read_text()) and text.count("modulename") == 1


def test_a_backend_comes_from_the_tool_that_it_is_named_after_though_few_use_that(site, fix):
    site.provider("PDM", "2", OLD, {"pdm_backend": "2.4", "blinker": "1"})
    site.publish("blinker", "1")
    done = fix(project("blinker", backend=("pdm.backend", "pdm-backend")))
    assert ["extension blinker" in done["fixed"][0], "('PDM', '2') to `build" in done["fixed"][1]] == [True, True]


def test_if_no_release_fits_the_newest_is_taken_and_its_fault_is_a_finding(site, fix):
    site.publish("lib", "6.0", project("numpy>=2"))
    done = fix(project("lib"), dependencies=[NUMPY])
    assert "no release fits" in done["fixed"][0]
    assert any("lib needs numpy>=2" in finding["message"] for finding in done["findings"])


def test_as_of_takes_in_the_whole_day_and_a_second_run_needs_no_index(site, fix):
    site.publish("lib", "1.0", day="2025-03-01")
    site.publish("lib", "2.0", day="2025-03-02")
    assert "lib 1.0" in fix(project("lib"), "--as-of=2025-03-01")["fixed"][0]
    site.server.requests.clear()
    assert "no release up to 2025-02-28" in str(fix(project("lib"), "--as-of=2025-02-28")["refused"])
    assert not site.server.requests


def test_as_of_is_refused_for_an_index_without_times_and_for_a_bad_day(site, fix, ebmend):
    site.publish("lib", "1.0", day=None)
    assert "does not say when" in str(fix(project("lib"), "--as-of=2025-03-01")["refused"])
    refused = ebmend("check", site.path, "--fix", "--as-of=2025-13-01")
    assert refused.code == 2 and "YYYY-MM-DD" in refused.err


def test_a_license_expression_needs_a_newer_packaging_only_if_an_old_one_is_loaded(site, fix):
    site.provider("setuptools", "80.9", OLD, {"setuptools": "80.9"})
    site.publish("packaging", "24.2")
    files = project(more="license = 'MIT'\n")
    assert len(fix(files)["fixed"]) == 1
    add_recipe(site.root, *PYTHON[OLD], OLD, body="exts_list = [('setuptools', '70.0'), ('packaging', '24.0')]")
    [said] = fix(files)["fixed"]
    assert "old-license-syntax.patch, as `license` in pyproject.toml needs packaging>=24.2" in said


def test_a_backend_that_is_too_old_gets_the_version_that_fits(site, fix):
    for version in ("0.10.6", "0.11.1"):
        site.provider("scikit-build-core", version, OLD, {"scikit-build-core": version})
    backend = "scikit_build_core.build", "scikit-build-core >=0.11"
    files = project(backend=backend, more="[tool.scikit-build]\nminimum-version = 'build-system.requires'\n")
    [said] = fix(files, build=[("scikit-build-core", "0.10.6")])["fixed"]
    assert "from 0.10.6 to 0.11.1" in said
    assert sorted(api.read_recipe(site.path).dependencies) == [PYTHON[OLD], ("scikit-build-core", "0.11.1")]


def test_a_backend_is_added_in_the_version_that_the_package_asks_for_unless_a_dependency_brings_it(site, fix):
    for version in ("1.18", "1.27"):
        site.provider("hatchling", version, OLD, {"hatchling": version})
    add_recipe(site.root, "lib", "1", OLD, [PYTHON[OLD]], [("hatchling", "1.18")])
    files = project("lib", backend=("hatchling.build", "hatchling>=1.20"))
    assert "('hatchling', '1.27') to `builddependencies`" in fix(files)["fixed"][1]
    add_recipe(site.root, "lib", "1", OLD, [PYTHON[OLD], ("hatchling", "1.18")])
    assert len(fix(files)["fixed"]) == 1


@pytest.mark.parametrize(
    ("files", "needed"),
    [
        (project(backend=("setuptools.build_meta", "Cython")) | {"a/fast.pyx": ""}, "Cython"),
        (project(backend=("setuptools.build_meta", "Cython")) | {"a/fast.pyx": "", "a/fast.c": ""}, None),
        (project(backend=(*HATCH, "hatch-vcs"), more="[tool.hatch.version]\nsource = 'vcs'\n"), "hatch-vcs"),
        (project(backend=(*HATCH, "hatch-vcs")), None),
        (project(backend=(*HATCH, "nanobind")) | {"CMakeLists.txt": "find_package(nanobind REQUIRED)"}, "nanobind"),
        (project(backend=(*HATCH, "pybind11")) | {"CMakeLists.txt": "find_package(pybind11)", "a.cpp": ""}, None),
        (project(backend=HATCH, more="[tool.hatch.build.hooks.js]\ndependencies = ['hatch-js']\n"), "hatch-js"),
        (project(backend=HATCH, more="license-files = ['LICENSE']\n"), "hatchling>=1.26"),
    ],
)
def test_a_build_requirement_is_a_finding_where_the_sources_show_that_it_is_used(site, ebmend, files, needed):
    site.provider("hatchling", "1.24", OLD, {"hatchling": "1.24"})
    site.publish("app", "1.0", files)
    path = site.bundle("app", "1.0", build=[("hatchling", "1.24")])
    findings = site.run(ebmend, "check", path, "--all-sources").json["findings"]
    said = [finding["message"].split()[2] for finding in findings if finding["rule"] == "unmet-requirement"]
    assert said == [needed] * bool(needed)


def test_an_extension_that_forbids_the_release_that_is_needed_is_updated_with_it(site, fix):
    for version in ("1.5", "2.0", "3.0"):
        site.publish("core", version)
    site.publish("plugin", "0.1", project("core<2"))
    extensions = [("core", "1.5"), ("plugin", "0.1")]
    assert "no release" in str(fix(project("core>=2", "plugin"), extensions=extensions))
    site.publish("plugin", "0.2", project("core<3"))
    [said] = fix(None, extensions=extensions)["fixed"]
    assert "took core from 1.5 to 2.0 and plugin from 0.1 to 0.2" in said


def test_a_dependency_gets_another_version_unless_something_else_loads_it(site, fix):
    for version in ("1.0", "2.0"):
        site.provider("lib", version, OLD, {"lib": version})
    add_recipe(site.root, "other", "1", OLD, [PYTHON[OLD], ("lib", "1.0")])
    assert not fix(project("lib>=2"), dependencies=[("lib", "1.0"), ("other", "1")])["fixed"]
    [said] = fix(None, dependencies=[("lib", "1.0")])["fixed"]
    assert "took lib from 1.0 to 2.0" in said


def test_what_a_dependency_gains_in_the_same_run_is_not_added_again(site, ebmend):
    site.publish("inner", "0.1")
    site.publish("lib", "1.0", project("inner"))
    site.publish("app", "1.0", project("lib", "inner"))
    paths = site.bundle("lib", "1.0"), site.bundle("app", "1.0", dependencies=[("lib", "1.0")])
    [said] = site.run(ebmend, "check", *paths, "--fix").json["fixed"]
    assert said.startswith(str(paths[0]))


def test_an_extension_in_rust_is_added_with_its_crates_where_the_recipe_lists_some(site, ebmend):
    def rust(crate, *requirements):
        lock = f"[[package]]\nname = '{crate}'\nversion = '1'\nchecksum = '{'c' * 64}'\n"
        lock += "source = 'registry+https://example.org/crates.io-index'\n"
        return project(*requirements, backend=("maturin", "maturin")) | {"Cargo.lock": lock}

    site.publish("core", "0.1", rust("of-core"))
    site.publish("app", "1.0", rust("of-app", "core"))
    site.provider("maturin", "1", OLD, {"maturin": "1"})
    more = f"crates = [\n    ('of-app', '1'),\n]\nchecksums = [\n    '{'c' * 64}',\n]"
    path = site.bundle("app", "1.0", build=[("maturin", "1")], more=more)
    path.write_text(path.read_text().replace("'PythonBundle'", "'CargoPythonBundle'"))
    site.run(ebmend, "check", path, "--fix")
    names = [one.name.removesuffix(".tar.gz") for one in api.read_recipe(path).sources]
    assert names == ["of-app-1", "of-core-1", "core-0.1", "app-1.0"]


def test_a_release_does_not_fit_if_no_release_of_its_new_requirement_does(site, fix):
    site.publish("lib", "1.0")
    site.publish("lib", "2.0", project("core"))
    site.publish("core", "1.0", project("numpy>=2"))
    [said] = fix(project("lib"), dependencies=[NUMPY])["fixed"]
    assert "extension lib 1.0" in said and "2.0 needs core, and no recipe or release of that fits" in said


def test_a_new_backend_is_within_the_limits_that_the_other_parts_prefer(site, fix):
    for version in ("3.12", "4.0"):
        site.publish("flit_core", version)
    site.publish("lib", "1", project(backend=("flit_core.buildapi", "flit_core")))
    done = fix(project(backend=("flit_core.buildapi", "flit_core<4")), extensions=[("lib", "1")])
    assert ["extension flit_core 3.12" in said for said in done["fixed"]] == [True]


def test_a_backend_whose_recipe_is_too_old_becomes_an_extension_in_one_run(site, fix):
    site.provider("poetry-core", "1.9", OLD, {"poetry-core": "1.9"})
    site.publish("poetry_core", "2.1")
    done = fix(project(backend=("poetry.core.masonry.api", "poetry-core")))
    assert (["extension poetry_core 2.1" in said for said in done["fixed"]], done["refused"]) == ([True], [])


def test_a_license_is_patched_if_no_newer_release_of_the_bundles_own_backend_fits(site, fix):
    site.publish("hatchling", "1.24")
    site.publish("hatchling", "1.27", project("numpy>=2"))
    files = project(backend=HATCH, more="license-files = ['a']\n")
    [said] = fix(files, extensions=[("hatchling", "1.24")], dependencies=[NUMPY])["fixed"]
    assert "added the patch app-1.0_old-license-syntax.patch" in said


def test_a_release_that_needs_only_a_patch_is_taken_if_none_fits_without(site, fix):
    site.publish("lib", "1.0", project(more="license = 'MIT'"))
    site.publish("lib", "2.0", project("numpy>=2"))
    added, patched = fix(project("lib"), dependencies=[NUMPY])["fixed"]
    assert "extension lib 1.0" in added and "no release fits" not in added and "old-license-syntax" in patched


def test_a_patch_that_fix_wrote_does_not_hold_an_extension_back(site, fix, ebmend):
    site.publish("lib", "1.0", project(more="license = 'MIT'"))
    fix(project("lib"))
    site.publish("lib", "2.0", project(more="name = 'lib'\nlicense = 'BSD-3-Clause'"))
    site.publish("app", "2.0", project("lib"))
    site.publish("app", "3.0", project("lib>=2"))
    for version, options in (("2.0", ["--update-packages"]), ("3.0", [])):
        assert site.run(ebmend, "port", site.path, f"--to={version}", *options).code == 0
        new = site.path.with_name(site.path.name.replace("1.0", version))
        assert site.run(ebmend, "check", new, "--fix").code == 0
        assert [patch.name for patch in api.read_recipe(new).patches] == ["lib-2.0_old-license-syntax.patch"]


def test_no_patch_is_written_for_a_release_that_is_about_to_be_replaced(site, fix):
    for version in ("0.1", "2.0"):
        site.publish("lib", version, project(more="license = 'MIT'"))
    assert not fix(project("lib>=2"), extensions=[("lib", "0.1")])["refused"]
    assert [patch.name for patch in site.root.rglob("*.patch")] == ["lib-2.0_old-license-syntax.patch"]


def test_a_recipe_that_eb_would_not_find_provides_nothing(site, fix):
    write(site.root / "drafts" / (path := site.provider("lib", "1", OLD, {"lib": "1"})).name, path.read_text())
    path.unlink()
    site.publish("lib", "2.0")
    [said] = fix(project("lib"))["fixed"]
    assert "added the extension lib 2.0" in said


def test_a_build_dependency_that_is_needed_to_run_moves(site, fix):
    fix(project("numpy"), build=[NUMPY])
    text = site.path.read_text()
    assert text.count("SciPy-bundle") == 1 and text.index("SciPy-bundle") > text.index("\ndependencies")


def test_a_plugin_may_come_with_the_recipe_of_its_backend(site, ebmend):
    site.provider("hatchling", "1.24", OLD, {"hatchling": "1.24", "hatch-vcs": "0.4"})
    site.publish("app", "1.0", project(backend=(*HATCH, "hatch-vcs"), more="[tool.hatch.version]\nsource = 'vcs'"))
    done = site.run(ebmend, "check", site.bundle("app", "1.0"), "--all-sources").json
    said = [finding["message"] for finding in done["findings"] if finding["rule"] == "unmet-requirement"]
    assert ["hatchling-1.24-GCCcore-13.3.0.eb has it" in message for message in said] == [True, True]


def test_a_backend_that_builds_itself_needs_its_helper_above_it(site, ebmend):
    add_recipe(site.root, *PYTHON[OLD], OLD, body="exts_list = [('setuptools', '70.0'), ('packaging', '24.0')]")
    text = "[build-system]\nbuild-backend = 'setuptools.build_meta'\nbackend-path = ['.']\n"
    site.publish("setuptools", "80", {"pyproject.toml": f"{text}[project]\nname = 'setuptools'\nlicense = 'MIT'"})
    site.publish("packaging", "25")
    site.publish("app", "1.0")
    wrong = [("setuptools", "80"), ("packaging", "25")]
    for extensions, hints in ((wrong, ["`ebmend check --fix` moves packaging up"]), (wrong[::-1], [])):
        done = site.run(ebmend, "check", site.bundle("app", "1.0", extensions), "--all-sources").json
        assert [finding["hint"] for finding in done["findings"] if finding["rule"] == "unmet-requirement"] == hints


def test_a_recipe_for_the_system_toolchain_gets_providers_of_that(site, ebmend):
    add_recipe(site.root, "Python", "3.11", "system")
    write(path := add_recipe(site.root, "lib", "1", "system", [("Python", "3.11")]), as_python(path))
    site.publish("app", "1.0", project("lib"))
    path = add_recipe(site.root, "app", "1.0", "system", [("Python", "3.11")], body="sources = [SOURCE_TAR_GZ]")
    write(path.with_name("app-1.0.tar.gz"), site.archives["app", "1.0"])
    [said] = site.run(ebmend, "check", write(path, as_python(path)), "--fix").json["fixed"]
    assert "added ('lib', '1') to `dependencies`" in said


def as_python(path):
    return path.read_text().replace("'Bundle'", "'PythonPackage'")


def test_a_dependency_may_be_the_package_that_has_its_name_and_core(site, fix):
    site.provider("Hydra", "1", OLD, {"hydra": "1"})
    done = fix(project("hydra-core"), dependencies=[("Hydra", "1")])
    assert (done["fixed"], done["refused"]) == ([], []) and "Hydra may install that" in str(done["recipes"][0]["notes"])


def test_a_release_fits_if_its_version_plugin_can_be_an_extension(site, fix):
    site.publish("setuptools_scm", "8")
    site.publish("lib", "0.1")
    site.publish(
        "lib", "2.0", project(backend=("setuptools.build_meta", "setuptools_scm"), more="[tool.setuptools_scm]")
    )
    newest, plugin = fix(project("lib"))["fixed"]
    assert "extension lib 2.0" in newest and "extension setuptools_scm 8" in plugin


def test_a_release_whose_setup_file_a_patch_breaks_does_not_fit_and_the_patch_is_blamed(site, ebmend):
    site.publish("app", "1.0")
    site.publish("app", "2.0")
    site.publish("lib", "0.1", {"pyproject.toml": "a = 1\n" + "\n" * 5})
    site.publish("lib", "0.2", {"pyproject.toml": "a = 1\n" + "\n" * 5 + "b = 2\n"})
    path = site.bundle("app", "1.0", [("lib", "0.1", {"patches": ["fix.patch"]})])
    write(path.with_name("fix.patch"), diff("a = 1\n" + "\n" * 5, "b = 1\n" + "\n" * 5, "pyproject.toml"))
    notes = site.run(ebmend, "port", path, "--to=2.0", "--update-packages").json["notes"]
    assert any(note.endswith("0.2 has a setup file that a patch would break") for note in notes), notes


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
def test_no_hint_offers_the_fix_that_has_just_failed(site, fix, ebmend, options):
    done = fix(project("not-published"), *options)
    [hint] = [finding["hint"] for finding in done["findings"] if finding["rule"] == "unmet-requirement"]
    assert [hint] == [refusal["hint"] for refusal in done["refused"]] == ["add the extension by hand"]
    assert "`ebmend check --fix` adds it" in site.run(ebmend, "check", site.path).out
