"""What `ebmend port` does with a recipe's Python packages, and with its sanity check."""

from datetime import date

import pytest

from ebmend import api
from support.collections import add_recipe
from support.package_index import NEW, OLD, PYTHON, project
from support.porting import diff
from support.recipes import PATCH, sha256, write

pytestmark = pytest.mark.slow

BOTH = "--to=2.0", "--toolchain=2025a"


@pytest.fixture
def port(site, ebmend):
    def run(path, *options):
        result = site.run(ebmend, "port", path, *options)
        assert result.code == 0, result.err
        done = result.json
        return done | {"changes": {one["name"]: one["new_version"] for one in done["packages"]}}

    return run


def publish_app(site, old=None, new=None):
    site.publish("app", "1.0", old)
    site.publish("app", "2.0", new)


def test_extensions_go_to_the_newest_releases_that_all_parts_allow(site, port, ebmend):
    publish_app(site, project("client"), project("client"))
    for version in ("0.1", "0.2", "0.3"):
        site.publish("Core-Lib" if version == "0.1" else "core_lib", version)
    site.publish("client", "0.1", project("core-lib"))
    site.publish("client", "0.2", project("core-lib==0.2"))
    site.publish("client", "0.3", project("numpy>=3"))
    site.publish("client", "0.4", day="2025-06-01")
    site.publish("retired", "0.0")
    site.publish("retired", "0.0.post1")
    path = site.bundle(
        "app", "1.0", [("Core-Lib", "0.1"), ("client", "0.1"), ("retired", "0.0")], [("SciPy-bundle", "1")]
    )
    done = port(path, *BOTH, "--as-of=2025-05-31")
    assert done["changes"] == {"Core-Lib": "0.2", "client": "0.2"}
    assert any("client goes only to 0.2, as 0.3 needs numpy>=3" in note for note in done["notes"])
    assert "| `client` | `0.1` | `0.2` |" in path.with_name(done["summary"].rpartition("/")[2]).read_text()
    checked = site.run(ebmend, "check", done["recipes"][0]["new"], "--all-sources", "--offline")
    assert checked.code == 0, checked.out


@pytest.mark.parametrize(
    ("options", "updates"),
    [
        (["--to=2.0"], False),
        (["--toolchain=2025a"], False),
        ([*BOTH, "--keep-packages"], False),
        (["--to=2.0", "--update-packages"], True),
        (["--toolchain=2025a", "--update-packages"], True),
    ],
)
def test_packages_are_updated_unasked_only_for_a_new_version_in_a_new_generation(site, port, options, updates):
    publish_app(site)
    site.publish("lib", "0.1")
    site.publish("lib", "0.2")
    assert port(site.bundle("app", "1.0", [("lib", "0.1")]), *options, "--dry-run")["changes"] == (
        {"lib": "0.2"} if updates else {}
    )


def test_what_cannot_be_updated_stays_with_a_note(site, port):
    publish_app(site)
    for name in ("patched", "gone", "numpy"):
        site.publish(name, "0.1")
        site.publish(name, "0.2")
    site.server.replies.pop("/simple/gone/")
    extensions = [("patched", "0.1", {"patches": ["fix.patch"]}), ("gone", "0.1"), ("numpy", "0.1")]
    path = site.bundle("app", "1.0", extensions, [("SciPy-bundle", "1")])
    write(path.with_name("fix.patch"), PATCH)
    done = port(path, *BOTH, "--dry-run")
    assert done["changes"] == {}
    for name, why in (
        ("patched", "fix.patch does not apply to 0.2"),
        ("gone", "HTTP 404"),
        ("numpy", "hides a newer version"),
    ):
        assert any(note.startswith(f"{name} stays at 0.1") and why in note for note in done["notes"])
    assert any("--offline forbids" in note for note in port(path, *BOTH, "--dry-run", "--offline")["notes"])


def test_an_index_that_does_not_answer_is_given_up_before_any_download(site, port):
    publish_app(site)
    for name in "abcde":
        site.publish(name, "0.1")
    path = site.bundle("app", "1.0", [(name, "0.1") for name in "abcde"])
    port(path, "--to=2.0", "--dry-run")
    site.server.replies.clear()
    site.server.requests.clear()
    done = port(path, *BOTH)
    assert any(note.startswith("no Python package of app-2.0") for note in done["notes"])
    assert set(site.server.paths) == {"/simple/app/", "/simple/e/", "/simple/d/"}


def test_an_extension_keeps_the_patches_that_apply_and_a_comment_on_its_version_is_shown(site, port, ebmend):
    publish_app(site)
    for version in ("0.1", "0.2"):
        site.publish("lib", version, project() | {"a.py": "one\n"})
    path = site.bundle("app", "1.0", [("lib", "0.1", {"patches": ["lib-%(version)s_fix.patch"]})])
    write(path, path.read_text().replace("    ('lib'", "    # newer ones are slow\n    ('lib'"))
    write(path.with_name("lib-0.1_fix.patch"), diff("one\n", "two\n", "a.py"))
    done = port(path, *BOTH)
    assert done["changes"] == {"lib": "0.2"}
    assert any(note.endswith("says: newer ones are slow") for note in done["notes"])
    [patch] = site.run(ebmend, "check", done["recipes"][0]["new"]).json["recipes"][0]["patches"]
    assert (patch["name"], patch["verdict"]) == ("lib-0.1_fix.patch", "clean")


def rust(crate):
    lock = f"[[package]]\nname = '{crate}'\nversion = '1'\nchecksum = '{'c' * 64}'\n"
    lock += "source = 'registry+https://example.org/crates.io-index'\n"
    return project(backend=("maturin", "maturin")) | {"Cargo.lock": lock}


@pytest.mark.parametrize(
    ("new", "more", "crates"),
    [
        (project(), "", []),
        (rust("of-app"), "", ["of-app"]),
        (project(), "preinstallopts = 'export RUSTFLAGS=-g && '", ["of-core"]),
    ],
)
def test_rust_and_the_crates_go_with_the_last_package_that_needs_them(site, port, new, more, crates):
    publish_app(site, project("core"), new)
    site.publish("core", "0.1", rust("of-core"))
    for toolchain in (OLD, NEW):
        site.provider("maturin", "1", toolchain, {"maturin": "1"})
        add_recipe(site.root, "Rust", "1.80", toolchain)
    listed = f"crates = [\n    ('of-core', '1'),\n]\nchecksums = [\n    '{'c' * 64}',\n]\n{more}"
    path = site.bundle("app", "1.0", [("core", "0.1")], build=[("Rust", "1.80"), ("maturin", "1")], more=listed)
    done = port(write(path, path.read_text().replace("'PythonBundle'", "'CargoPythonBundle'")), *BOTH)
    path = path.with_name("app-2.0-GCCcore-14.2.0.eb")
    assert [one.name.rpartition("-")[0] for one in api.read_recipe(path).sources] == [*crates, "app"]
    assert [word in path.read_text() for word in ("'Rust'", "Cargo", "crates")] == [bool(crates)] * 3
    assert ("Rust" in done["changes"]) == (not crates)
    assert any("`preinstallopts` may need them" in note for note in done["notes"]) == bool(more)


def test_a_rust_extension_is_updated_with_the_crates_of_all_parts(site, port):
    publish_app(site, rust("old-app"), rust("new-app"))
    site.publish("core", "0.1", rust("old-core"))
    site.publish("core", "0.2", rust("new-core"))
    for toolchain in (OLD, NEW):
        site.provider("maturin", "1", toolchain, {"maturin": "1"})
    more = f"crates = [\n    ('old-app', '1'),\n]\nchecksums = [\n    '{'a' * 64}',\n]"
    path = site.bundle("app", "1.0", [("core", "0.1")], build=[("maturin", "1")], more=more)
    write(path, path.read_text().replace("'PythonBundle'", "'CargoPythonBundle'"))
    sources = api.read_recipe(port(path, *BOTH)["recipes"][0]["new"]).sources
    assert [one.name.removesuffix(".tar.gz") for one in sources] == ["new-app-1", "new-core-1", "core-0.2", "app-2.0"]


def test_what_the_new_version_or_generation_makes_needless_is_dropped(site, port):
    old = project("gone", "optional", "tested", "numpy<1.20", backend=("skbuild", "scikit-build"))
    publish_app(site, old, project("numpy", more="[project.optional-dependencies]\nall = ['optional']\n"))
    for name in ("inner", "optional", "tested", "extra", "numpy"):
        site.publish(name, "0.1")
    site.publish("gone", "0.1", project("inner"))
    for toolchain in (OLD, NEW):
        site.provider("scikit-build", "0.17", toolchain, {"scikit-build": "0.17"})
    extensions = [(name, "0.1") for name in ("inner", "gone", "optional", "tested", "extra", "numpy")]
    more = "sanity_check_commands = ['python -m tested']"
    done = port(site.bundle("app", "1.0", extensions, [("SciPy-bundle", "1")], [("scikit-build", "0.17")], more), *BOTH)
    assert done["changes"] == dict.fromkeys(["inner", "gone", "numpy", "scikit-build"])
    assert not done["findings"]
    new = api.read_recipe(done["recipes"][0]["new"])
    assert [source.part for source in new.sources] == ["optional", "tested", "extra", "app"]
    assert [name for name, _ in new.dependencies] == ["Python", "SciPy-bundle"]


def test_the_api_updates_as_of_a_day(site, monkeypatch, tmp_path):
    publish_app(site)
    for version, day in (("0.1", "2025-01-01"), ("0.2", "2025-02-01"), ("0.3", "2025-03-01")):
        site.publish("lib", version, day=day)
    monkeypatch.delenv("EBMEND_OFFLINE")
    path, options = site.bundle("app", "1.0", [("lib", "0.1")]), api.Options(sourcepath=tmp_path / "sources")
    [change] = api.port(path, to="2.0", update_packages=True, as_of=date(2025, 2, 1), options=options).packages
    assert (change.name, change.old_version, change.new_version) == ("lib", "0.1", "0.2")


def test_nothing_is_dropped_if_the_new_requirements_cannot_be_read(site, port):
    publish_app(site, project("lib"), {"setup.py": "setup(install_requires=read('needs.in'))"})
    site.publish("lib", "0.1")
    assert port(site.bundle("app", "1.0", [("lib", "0.1")]), *BOTH)["changes"] == {}


def test_a_dependency_that_has_to_move_gets_the_newest_release_that_its_user_allows(site, port):
    publish_app(site, project("graph"), project("graph<4"))
    for version in ("3.4", "3.5", "4.0"):
        site.publish("graph", version)
    lacking = site.bundle("graph", "3.4")
    done = port(site.bundle("app", "1.0", dependencies=[("graph", "3.4")]), *BOTH, "--with-dependencies")
    assert done["changes"] == {"graph": "3.5"}
    assert sorted(path.name for path in lacking.parent.iterdir()) == [lacking.name, "graph-3.5-GCCcore-14.2.0.eb"]
    assert done["moves"][0]["new"].endswith("graph-3.5-GCCcore-14.2.0.eb")
    assert ("graph", "3.5") in api.read_recipe(done["recipes"][0]["new"]).dependencies


def test_an_extension_with_the_bundles_name_follows_its_version_where_that_is_written_out(site, port):
    publish_app(site)
    path = site.bundle("app", "1.0")
    write(path, path.read_text().replace("'app', version", "'app', '1.0'"))
    new = api.read_recipe(port(path, "--to=2.0")["recipes"][0]["new"])
    assert (new.version, [source.name for source in new.sources]) == ("2.0", ["app-2.0.tar.gz"])


def test_a_file_name_with_the_old_version_written_out_gets_the_new_one(site, port):
    publish_app(site)
    path = site.bundle("app", "1.0")
    write(path, path.read_text().replace("{'checksums'", "{'sources': ['app-1.0.tar.gz'], 'checksums'"))
    [source] = api.read_recipe(port(path, "--to=2.0")["recipes"][0]["new"]).sources
    assert (source.name, source.sha256) == ("app-2.0.tar.gz", sha256(site.archives["app", "2.0"]))


def test_a_sanity_check_that_the_new_sources_do_not_back_up_gets_notes(site, port):
    old = project(more="[project.scripts]\nstays = 'a:a'\nrenamed = 'a:b'\nremoved = 'a:c'\nunchecked = 'a:d'\n")
    scripts = "[project.scripts]\nstays = 'a:a'\nbetter = 'a:b'\nadded = 'a:e'\n"
    publish_app(site, old, project(backend=("mesonpy", "meson-python"), more=scripts))
    more = "sanity_check_paths = {'files': ['bin/stays', 'bin/renamed', 'include/app.h'], 'dirs': ['lib']}\n"
    path = site.bundle("app", "1.0", more=f"{more}sanity_check_commands = ['cd /tmp && removed --help']")
    notes = [note for note in port(path, "--to=2.0")["notes"] if "sanity check" in note]
    said = ("renamed to better, so", "needs removed", "now also installs added,", "still installs include/app.h,")
    assert [words in note for words, note in zip(said, notes, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("scripts", "files", "is_edited"),
    [
        ("new = 'a:b'", "['bin/old']", True),
        ("new = 'a:b'\nnewer = 'a:b'", "['bin/old']", False),
        ("'new; true' = 'a:b'", "['bin/old']", False),
        ("new = 'a:b'", "['bin/%s' % x for x in ['old']]", False),
    ],
)
def test_the_sanity_check_follows_a_program_that_was_plainly_renamed(site, port, scripts, files, is_edited):
    publish_app(site, *(project(more=f"[project.scripts]\n{listed}\n") for listed in ("old = 'a:b'", scripts)))
    more = f"sanity_check_paths = {{'files': {files}, 'dirs': []}}\nsanity_check_commands = ['cd && old -o old']"
    done = port(path := site.bundle("app", "1.0", more=more), "--to=2.0")
    expected = more.replace("bin/old", "bin/new").replace("old -o", "new -o") if is_edited else more
    assert expected in path.with_name("app-2.0-GCCcore-13.3.0.eb").read_text()
    assert any("it is now called new" in note for note in done["notes"]) != is_edited


def test_python_code_that_has_the_name_of_a_renamed_program_is_left_alone(site, port):
    publish_app(site, *(project(more=f"[project.scripts]\n{name} = 'a:b'\n") for name in ("old", "new")))
    code = "python -c 'from a import old; old()'"
    done = port(path := site.bundle("app", "1.0", more=f"sanity_check_commands = {['old -h', code]}"), "--to=2.0")
    assert code in path.with_name("app-2.0-GCCcore-13.3.0.eb").read_text()
    assert any("it is now called new" in note for note in done["notes"])


def test_commands_scripts_and_compilers_that_the_new_sources_do_not_back_up_get_notes(site, port):
    old = {"setup.py": "setup(scripts=['bin/dump.py'])", "configure.py": "", "Cargo.toml": ""}
    publish_app(site, old, project() | {"core/go.mod": "", "Cargo.toml": 'rust-version = "1.81"\n'})
    site.provider("Rust", "1.78.0", OLD, {})
    more = "exts_default_options = {'preinstallopts': './configure.py && '}\nsanity_check_commands = ['dump.py -h']"
    notes = " ".join(port(site.bundle("app", "1.0", build=[("Rust", "1.78.0")], more=more), "--to=2.0")["notes"])
    for words in ("needs dump.py", "names configure.py", "needs Rust 1.81", "whether the build needs Go"):
        assert words in notes


def test_a_sed_that_matches_nothing_is_dropped_if_it_is_for_a_setup_file(site, port):
    publish_app(site, new=project("numpy<1.1") | {"a.c": "one\n"})
    stays = "sed -i 's/<1.1//' pyproject.toml && sed -i /two/d a.c && "
    path = site.bundle("app", "1.0")
    options = f"\n        'prebuildopts': {'sed -i /gone/d pyproject.toml && ' + stays!r},\n"
    options += (
        "        # a limit is too strict\n        'preinstallopts': 'sed -i 1d setup.cfg && ',\n        'checksums'"
    )
    write(path, path.read_text().replace("'checksums'", options))
    done = port(path, "--to=2.0")
    text = path.with_name("app-2.0-GCCcore-13.3.0.eb").read_text()
    assert f'"{stays}"' in text and "preinstallopts" not in text and "too strict" not in text
    outcomes = [note.rpartition(", so ")[2] for note in done["notes"] if "matches nothing" in note]
    assert outcomes == ["it is dropped", "adapt it or drop it", "it is dropped"]


@pytest.mark.parametrize(("extension_has", "stays"), [("", True), ("'preinstallopts': '', ", False)])
def test_an_idle_sed_of_the_main_software_stays_if_an_extension_inherits_it(site, port, tmp_path, extension_has, stays):
    publish_app(site)
    site.publish("lib", "0.1", project("numpy<1.1"))
    sums = [sha256(site.archives[release]) for release in (("app", "1.0"), ("lib", "0.1"))]
    sed = "preinstallopts = 'sed -i /numpy/d pyproject.toml && '"
    body = f"sources = [SOURCE_TAR_GZ]\nchecksums = {sums[:1]}\n{sed}\nexts_defaultclass = 'PythonPackage'\n"
    body += f"exts_list = [('lib', '0.1', {{{extension_has}'checksums': {sums[1:]}}})]"
    path = add_recipe(site.root, "app", "1.0", OLD, [PYTHON[OLD]], body=body)
    done = port(write(path, path.read_text().replace("'Bundle'", "'PythonPackage'")), "--to=2.0")
    [note] = [note for note in done["notes"] if "matches nothing" in note]
    assert (sed in path.with_name("app-2.0-GCCcore-13.3.0.eb").read_text(), "adapt it" in note) == (stays, stays)


def test_a_sed_stays_if_it_repeats_an_earlier_option_or_its_file_is_too_large_to_try(site, port):
    publish_app(site, new=project("numpy<1.1") | {"setup.py": "one\n" * 300_000})
    sed = "sed -i 's/<1.1//' pyproject.toml && "
    options = {"prebuildopts": sed, "preinstallopts": sed + "sed -i /one/d setup.py && "}
    path = site.bundle("app", "1.0")
    write(path, path.read_text().replace("'checksums'", repr(options)[1:-1] + ", 'checksums'"))
    assert not [note for note in port(path, "--to=2.0")["notes"] if "matches nothing" in note]
    assert repr(options["preinstallopts"]) in path.with_name("app-2.0-GCCcore-13.3.0.eb").read_text()


def test_an_unmet_requirement_makes_the_next_command_fix_it(site, ebmend):
    publish_app(site, new=project("numpy"))
    done = site.run(ebmend, "port", site.bundle("app", "1.0"), *BOTH, "--as-of=2025-05-31", output="text")
    assert "--fix --as-of=2025-05-31" in (done.out + done.err).partition("next: ebmend check")[2]


def test_a_test_command_whose_tests_have_gone_gets_a_note(site, port):
    old = dict.fromkeys(
        ["src/app/tests/__init__.py", "src/app/tests/a.py", "src/app/tests/b.py", "t/c.py", "run.sh"], ""
    )
    publish_app(
        site, project() | old, project() | {"app/tests/__init__.py": "", "app/tests/test_a.py": "", "t/c.py": ""}
    )
    more = "exts_default_options = {'runtest': 'python -m unittest app.tests && pytest t/ && sh run.sh'}"
    notes = [note for note in port(site.bundle("app", "1.0", more=more), "--to=2.0")["notes"] if "`runtest`" in note]
    assert len(notes) == 2 and "names run.sh" in notes[0] and "2 of its 3 Python files" in notes[1]


def test_the_old_version_is_sought_in_the_recipe_as_it_is_after_the_move(site, port):
    publish_app(site)
    site.provider("library", "1.0", OLD, {})
    site.provider("library", "2.0", NEW, {})
    path = site.bundle("app", "1.0", dependencies=[("library", "1.0")], more="# app 1.0 was slow")
    done = port(path, *BOTH)
    lines = next(path.parent.glob("app-2.0-*.eb")).read_text().splitlines()
    said = [note.partition(" still says ")[2] for note in done["notes"] if "still says" in note]
    assert said == [f"1.0 on line {lines.index('# app 1.0 was slow') + 1}"]


def test_a_cargo_bundle_keeps_checksums_that_are_not_for_crates(site, port):
    more = f"postinstallpatches = ['fix.patch']\nchecksums = ['{sha256(PATCH)}']"
    publish_app(site, project("core"), project())
    site.publish("core", "0.1", rust("of-core"))
    for toolchain in (OLD, NEW):
        site.provider("maturin", "1", toolchain, {"maturin": "1"})
        add_recipe(site.root, "Rust", "1.80", toolchain)
    path = site.bundle("app", "1.0", [("core", "0.1")], build=[("Rust", "1.80"), ("maturin", "1")], more=more)
    write(path.with_name("fix.patch"), PATCH)
    done = port(write(path, path.read_text().replace("'PythonBundle'", "'CargoPythonBundle'")), *BOTH)
    assert done["changes"]["core"] is None and sha256(PATCH) in path.with_name("app-2.0-GCCcore-14.2.0.eb").read_text()
