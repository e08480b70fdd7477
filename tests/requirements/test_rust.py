"""A Python package in Rust needs a compiler and its crates."""

import pytest

from ebmend import api
from ebmend.requirements.declared import python_needs
from ebmend.requirements.rust import rust_needs
from support.collections import add_recipe
from support.package_index import OLD, PYTHON, project
from support.recipes import sha256, write

MATURIN, RUST = ("maturin", "1"), ("Rust", "1.78.0")
MANIFEST = "[package]\nname = 'core'\n[dependencies]\npyo3 = '1'\n"
REGISTRY = f"source = 'registry+https://example.org/crates.io-index'\nchecksum = '{'c' * 64}'\n"
LOCK = (
    "[[package]]\nname = 'core'\nversion = '0.1'\ndependencies = ['pyo3', 'for-tests']\n"
    f"[[package]]\nname = 'pyo3'\nversion = '1.2'\ndependencies = ['libc 0.2']\n{REGISTRY}"
    f"[[package]]\nname = 'libc'\nversion = '0.2'\n{REGISTRY}"
    f"[[package]]\nname = 'for-tests'\nversion = '3'\n{REGISTRY}"
)
CORE = project(backend=("maturin", "maturin")) | {"Cargo.toml": MANIFEST, "Cargo.lock": LOCK}
INNER = {
    "pyproject.toml": CORE["pyproject.toml"] + "[tool.maturin]\nmanifest-path = 'py/Cargo.toml'",
    "py/Cargo.toml": f"{MANIFEST}[workspace]",
    "py/Cargo.lock": LOCK.replace("'1.2'", "'1.3'"),
}
SETUP = "from setuptools_rust import RustExtension\n"
CALL = "setup(rust_extensions=[RustExtension('a', 'Cargo.toml'{})])"


def needs(files):
    return [(need.limits, need.crates, bool(need.doubt)) for need in rust_needs(lambda path: files.get(path, ""))]


COMPILER, LOCKED = ("", "", False), ("", "libc/0.2 pyo3/1.2", False)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, [COMPILER, LOCKED]),
        ({"Cargo.toml": ""}, []),
        ({"Cargo.lock": ""}, [COMPILER, ("", "pyo3/1.", False)]),
        ({"Cargo.lock": f"version = 4\n{LOCK}"}, [(">=1.78", "", False), LOCKED]),
        ({".cargo/config.toml": "[source.crates-io]\nreplace-with = 'vendored'"}, [COMPILER]),
        (
            {
                "pyproject.toml": INNER["pyproject.toml"],
                "py/Cargo.toml": MANIFEST.replace("[dep", "edition = '2021'\nrust-version.workspace = true\n[dep"),
                "Cargo.toml": "[workspace.package]\nrust-version = '1.100'",
            },
            [(">=1.100", "", False), LOCKED],
        ),
        ({"pyproject.toml": "[[tool.setuptools-rust.ext-modules]]\ntarget = 'a'"}, [COMPILER, LOCKED]),
        ({"pyproject.toml": "", "setup.py": SETUP + CALL.format("")}, [COMPILER, LOCKED]),
        ({"pyproject.toml": "", "setup.py": SETUP + CALL.format(", optional=maybe")}, [("", "", True)]),
        ({"pyproject.toml": "", "setup.py": f"{SETUP}if wanted:\n    {CALL.format('')}"}, [("", "", True)]),
        ({"pyproject.toml": "", "setup.py": f"{SETUP}try:\n    {CALL.format('')}\nexcept: setup()"}, [("", "", True)]),
        (
            {"Cargo.toml": f"{MANIFEST}[dev-dependencies]\nfor-tests = '3'"},
            [COMPILER, ("", "for-tests/3 libc/0.2 pyo3/1.2", False)],
        ),
        *(
            (
                {
                    "Cargo.toml": f"{MANIFEST}[workspace]\nmembers = [{member!r}, 'left-out']",
                    "crates/cli/Cargo.toml": "[package]\nname = 'cli'\n[dependencies]\nfor-tests = '3'",
                    "Cargo.lock": f"{LOCK}[[package]]\nname = 'cli'\nversion = '1'\ndependencies = ['for-tests']",
                },
                [COMPILER, ("", "for-tests/3 libc/0.2 pyo3/1.2", False)],
            )
            for member in ("crates/cli", "crates/*")
        ),
        (INNER, [COMPILER, ("", "libc/0.2 pyo3/1.3", False)]),
        ({"Cargo.toml": f"package.rust-version = {'9' * 5000}"}, []),
        ({"Cargo.toml": f"package.rust-version = 0x{'f' * 5000}"}, []),
        ({"Cargo.toml": f"{'a.' * 1000}a = 1"}, []),
        ({"Cargo.toml": "package = 1\ntarget = 2", "Cargo.lock": "version = []\npackage = [1]"}, [COMPILER]),
    ],
)
def test_the_sources_say_which_rust_and_which_crates_they_need(files, expected):
    assert needs(CORE | files) == expected


@pytest.fixture
def rust_site(site):
    site.provider(*MATURIN, OLD, {"maturin": "1"})
    for version in ("1.78.0", "1.85.1", "1.90.0"):
        add_recipe(site.root, "Rust", version, OLD)
    add_recipe(site.root, "user", "1", OLD, build=[("Rust", "1.85.1")])
    return site


def as_cargo(path):
    return write(path, path.read_text().replace("'PythonBundle'", "'CargoPythonBundle'"))


def messages(done):
    return [finding["message"] for finding in done.json["findings"] if finding["rule"] == "unmet-requirement"]


@pytest.mark.slow
def test_fix_gives_a_bundle_the_easyblock_compiler_and_crates_for_a_new_extension(rust_site, ebmend):
    rust_site.publish("core", "0.1", CORE)
    rust_site.publish("app", "1.0", project("core"))
    path = rust_site.bundle("app", "1.0")
    done = rust_site.run(ebmend, "check", path, "--fix")
    assert (done.code, done.json["refused"], messages(done)) == (0, [], []), done.out
    recipe = api.read_recipe(path)
    assert {MATURIN, ("Rust", "1.85.1")} <= set(recipe.dependencies) and "'CargoPythonBundle'" in path.read_text()
    crates = [(source.name, source.sha256) for source in recipe.sources[:3]]
    assert crates == [(f"{stem}.tar.gz", "c" * 64) for stem in ("for-tests-3", "libc-0.2", "pyo3-1.2")]


@pytest.mark.slow
def test_the_crates_of_a_single_package_stand_between_its_source_and_its_patch(rust_site, ebmend, tmp_path):
    rust_site.publish("core", "0.1", CORE | {"Cargo.lock": f"version = 4\n{LOCK}", "a": "a\n"})
    archive = write(tmp_path / "core-0.1.tar.gz", rust_site.archives["core", "0.1"])
    patch = write(rust_site.root / "core-0.1_a.patch", "Why\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-a\n+b\n")
    body = f"sources = [SOURCE_TAR_GZ]\npatches = [{patch.name!r}]\nchecksums = {[sha256(archive), sha256(patch)]}"
    add_recipe(rust_site.root, "Rust", "1.70.0", OLD)
    path = add_recipe(rust_site.root, "core", "0.1", OLD, [PYTHON[OLD]], [MATURIN, ("Rust", "1.70.0")], body=body)
    write(path, path.read_text().replace("'Bundle'", "'PythonPackage'"))
    [message] = messages(rust_site.run(ebmend, "check", path))
    assert "needs Rust>=1.78 to be built (Cargo.toml), but the recipe has Rust 1.70.0" in message
    done = rust_site.run(ebmend, "check", path, "--fix")
    assert (done.code, len(done.json["fixed"])) == (0, 2), done.out
    recipe = api.read_recipe(path)
    assert [source.sha256 for source in recipe.sources] == [sha256(archive), *["c" * 64] * 3]
    assert "'CargoPythonPackage'" in path.read_text() and ("Rust", "1.85.1") in recipe.dependencies


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_cargo", "build", "more", "error", "note"),
    [
        (False, [], "", "needs Rust to be built", "downloads crates"),
        (False, [RUST], "", None, "downloads crates"),
        (False, [RUST], "crates = [('libc', '0.2'), ('pyo3', '1.2')]", None, "downloads crates"),
        (True, [RUST], "", "`crates` lacks libc 0.2", None),
        (True, [RUST], "crates = [('libc', '0.2'), ('pyo3', '1.1')]", "`crates` lacks pyo3 1.2 (", None),
        (True, [RUST], "crates = [('libc', '0.2'), ('pyo3', '1.2')]", None, None),
        (True, [RUST], "offline = False", None, None),
        (True, [RUST], "preinstallopts = 'cargo update && '", None, "may lack its crates"),
    ],
)
def test_check_holds_a_recipe_to_what_its_easyblock_does(rust_site, ebmend, is_cargo, build, more, error, note):
    rust_site.publish("core", "0.1", CORE)
    path = rust_site.bundle("core", "0.1", build=[MATURIN, *build], more=more)
    write(path.with_name("core-0.1.tar.gz"), rust_site.archives["core", "0.1"])
    done = ebmend("check", as_cargo(path) if is_cargo else path, "--format=json")
    assert [error in message for message in messages(done)] == [True] * bool(error), done.out
    notes = [text for text in done.json["recipes"][0]["notes"] if text.startswith("core ")]
    assert [note in text for text in notes] == [True] * bool(note), notes


@pytest.mark.slow
def test_the_findings_name_rust_as_a_dependency_and_the_crates_as_a_parameter(rust_site, ebmend):
    rust_site.publish("core", "0.1", CORE)
    path = as_cargo(rust_site.bundle("core", "0.1", build=[MATURIN]))
    write(path.with_name("core-0.1.tar.gz"), rust_site.archives["core", "0.1"])
    subjects = [finding["subject"] for finding in ebmend("check", path, "--format=json").json["findings"]]
    assert subjects == [{"kind": "dependency", "name": "Rust"}, {"kind": "parameter", "name": "crates"}]


@pytest.mark.slow
@pytest.mark.parametrize(("wanted", "is_lacking"), [("0.22", False), ("^0.26.1", True), (">=0.20", False), ("1", True)])
def test_without_a_lock_file_a_crate_must_be_of_the_series_that_is_asked_for(rust_site, ebmend, wanted, is_lacking):
    rust_site.publish("core", "0.1", CORE | {"Cargo.lock": "", "Cargo.toml": MANIFEST.replace("'1'", repr(wanted))})
    path = rust_site.bundle("core", "0.1", build=[MATURIN, RUST], more="crates = [('pyo3', '0.22.6')]")
    write(path.with_name("core-0.1.tar.gz"), rust_site.archives["core", "0.1"])
    assert len(messages(ebmend("check", as_cargo(path), "--format=json"))) == is_lacking


@pytest.mark.slow
def test_without_a_lock_file_fix_says_that_it_cannot_list_the_crates(rust_site, ebmend):
    rust_site.publish("core", "0.1", {name: text for name, text in CORE.items() if name != "Cargo.lock"})
    before = as_cargo(path := rust_site.bundle("core", "0.1", build=[MATURIN, RUST])).read_text()
    done = rust_site.run(ebmend, "check", path, "--fix")
    assert (done.code, len(done.json["refused"]), path.read_text()) == (1, 1, before)


@pytest.mark.slow
def test_fix_does_not_put_a_build_offline_with_the_crates_of_another_lock_file(rust_site, ebmend):
    rust_site.publish("core", "0.1", CORE | INNER)
    before = (path := rust_site.bundle("core", "0.1", build=[MATURIN, RUST])).read_text()
    done = rust_site.run(ebmend, "check", path, "--fix")
    assert ("lacks pyo3 1.3" in str(done.json["refused"]), path.read_text()) == (True, before)


@pytest.mark.parametrize(("setting", "kind"), [("", "backend"), ("optional = true", "build")])
def test_setuptools_rust_is_needed_for_an_extension_that_only_pyproject_toml_names(setting, kind):
    table = f"[[tool.setuptools-rust.ext-modules]]\n{setting}"
    files = CORE | project(backend=("setuptools.build_meta", "setuptools-rust"), more=table)
    found = python_needs(lambda path: files.get(path, ""), [], [], {"python_version": "3.12"}, is_patched=False)
    assert [need.kind for need in found if need.key == "setuptools-rust"] == [kind]


@pytest.mark.slow
def test_fix_takes_the_rust_that_a_dependency_is_named_for(rust_site, ebmend):
    add_recipe(rust_site.root, "tool", "1", OLD, body="versionsuffix = '-Rust-1.78.0'").rename(
        rust_site.root / "tool-1-GCCcore-13.3.0-Rust-1.78.0.eb"
    )
    rust_site.publish("core", "0.1", CORE)
    path = rust_site.bundle("core", "0.1", build=[MATURIN, ("tool", "1", "-Rust-1.78.0")])
    rust_site.run(ebmend, "check", path, "--fix")
    assert f"{RUST}" in path.read_text()


@pytest.mark.slow
def test_port_says_once_that_rust_is_too_old(rust_site, ebmend):
    rust_site.publish("core", "0.1", CORE)
    rust_site.publish("core", "0.2", CORE | {"Cargo.toml": MANIFEST.replace("[dep", 'rust-version = "1.80"\n[dep')})
    path = rust_site.bundle("core", "0.1", build=[MATURIN, RUST])
    done = rust_site.run(ebmend, "port", path, "--to=0.2", output="text")
    assert (done.out + done.err).count("needs Rust") == 1, done.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("listed", "is_lacking"),
    [("", True), ("('libc', '0.2', 'URL', 'v1')", False), ("('its-workspace', '1', 'URL', 'abcdef1')", False)],
)
def test_a_crate_from_git_must_be_listed_itself_or_by_its_commit(rust_site, ebmend, listed, is_lacking):
    from_git = f"version = '0.2'\nsource = 'git+https://example.org/libc#abcdef1{'0' * 33}'\n"
    rust_site.publish("core", "0.1", CORE | {"Cargo.lock": LOCK.replace(f"version = '0.2'\n{REGISTRY}", from_git)})
    path = rust_site.bundle("core", "0.1", build=[MATURIN, RUST], more=f"crates = [('pyo3', '1.2'), {listed}]")
    write(path.with_name("core-0.1.tar.gz"), rust_site.archives["core", "0.1"])
    done = ebmend("check", as_cargo(path), "--format=json")
    assert ["`crates` lacks libc 0.2" in message for message in messages(done)] == [True] * is_lacking, done.out


@pytest.mark.slow
def test_a_part_that_needs_no_crate_does_not_keep_the_others_from_being_listed(rust_site, ebmend):
    rust_site.publish("bare", "1", CORE | {"Cargo.lock": "[[package]]\nname = 'core'\nversion = '1'"})
    rust_site.publish("core", "0.1", CORE)
    path = rust_site.bundle("core", "0.1", [("bare", "1")], build=[MATURIN, RUST])
    done = rust_site.run(ebmend, "check", path, "--fix").json
    assert (done["refused"], "listed 3 crates" in done["fixed"][0]) == ([], True)


@pytest.mark.slow
def test_the_note_on_downloaded_crates_does_not_offer_the_fix_that_has_just_failed(site, ebmend):
    site.provider(*MATURIN, OLD, {"maturin": "1"})
    add_recipe(site.root, *RUST, OLD)
    site.publish("app", "1.0", CORE | {"Cargo.lock": LOCK.replace("crates.io-index", "other")})
    done = site.run(ebmend, "check", site.bundle("app", "1.0", build=[MATURIN, RUST]), "--fix").json
    [note], [refusal] = done["recipes"][0]["notes"], done["refused"]
    assert note.endswith(f"without a network; {refusal['hint']}")
