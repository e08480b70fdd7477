"""`ebmend port`, from the command line."""

import codecs
import difflib
import functools
import http.server
import json
import re
import sys
import threading
from types import SimpleNamespace

import pytest

from ebmend.cli import boundary
from support.archives import write_archive
from support.recipes import sha256, write, write_recipe
from support.trees import read_folder


def text(word):
    return "".join(f"{word} number {number} of the file\n" for number in range(1, 31))


def patch(path, old, new):
    before = OLD[path]
    lines = before.splitlines(True), before.replace(old, new).splitlines(True)
    return "A change.\n" + "".join(difflib.unified_diff(*lines, f"a/{path}", f"b/{path}"))


OLD = {f"{word}.txt": text(word) for word in ("same", "near", "taken", "clash")}
OLD |= {"test/test_stays.py": "pass\n", "test/test_goes.py": "assert 1\n"}
NEW = {name: data for name, data in OLD.items() if name != "test/test_goes.py"} | {
    "near.txt": text("near").replace("near number 8 of", "context that upstream rewrote in"),
    "taken.txt": text("taken").replace("number 10 ", "NUMBER TEN "),
    "clash.txt": text("clash").replace("number 10 ", "upstream's "),
}
PATCHES = {word: patch(f"{word}.txt", "number 10 ", "NUMBER TEN ") for word in ("same", "near", "taken", "clash")}
SAME, NEAR, TAKEN, CLASH = (f"demo-1.0_{word}.patch" for word in PATCHES)
NEW_NEAR = "demo-2.0_near.patch"


class Repo:
    def __init__(self, root, run):
        self.root, self.run = root, run
        self.new = root / "demo-2.0.eb"
        for version, files in (("1.0", OLD), ("2.0", NEW)):
            write_archive(root / f"demo-{version}.tar.gz", {f"demo-{version}/{n}": d for n, d in files.items()})
        for word, data in PATCHES.items():
            write(root / f"demo-1.0_{word}.patch", data)

    def sums(self, *names):
        return "[\n" + "".join(f"    {{{name!r}: '{sha256(self.root / name)}'}},\n" for name in names) + "]"

    def recipe(self, *patches, more="", suffix=""):
        listed = "".join(f"    {name!r},\n" for name in patches)
        body = f"versionsuffix = {suffix!r}\nsources = [SOURCE_TAR_GZ]\npatches = [\n{listed}]\n"
        body += f"checksums = {self.sums('demo-1.0.tar.gz', *patches)}\n{more}"
        made = write_recipe(self.root / "draft", body)
        return made.rename(self.root / f"demo-1.0{suffix}.eb")

    def port(self, *args, code=0):
        """Also asserts that every file that was there is as it was."""
        before = read_folder(self.root)
        done = self.run("port", "--to", "2.0", "--format=json", *args, code=code)
        after = read_folder(self.root)
        assert {name: after[name] for name in before} == before
        if code == 2 or "--dry-run" in args:
            assert after == before
        return done.err if code == 2 else json.loads(done.out)

    def shown(self, path=None):
        return json.loads(self.run("show", path or self.new, "--format=json").out)["recipes"][0]

    def checked(self, path=None):
        [result] = json.loads(self.run("check", path or self.new, "--format=json").out)["recipes"]
        assert {patch["verdict"] for patch in result["patches"]} <= {"clean", "offset"}
        return [patch["name"] for patch in result["patches"]]


@pytest.fixture
def repo(tmp_path, monkeypatch, capsys, eb_info):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EBMEND_OFFLINE", "1")

    def run(*args, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["ebmend", *map(str, args)])
        got = boundary.dispatch()
        out, err = capsys.readouterr()
        assert got == code, out + err
        assert "unexpected" not in err
        return SimpleNamespace(out=out, err=err)

    return Repo(tmp_path / "my recipes", run)


def verdicts(result):
    return [(patch["name"], patch["verdict"]) for patch in result["patches"]]


@pytest.mark.slow
def test_series_is_ported_with_checksums_and_a_summary(repo):
    result = repo.port(repo.recipe(SAME, TAKEN, NEAR))
    assert verdicts(result) == [(SAME, "kept"), (TAKEN, "upstream"), (NEAR, "refreshed")]
    assert [patch["output"] for patch in result["patches"]] == [f"my recipes/{SAME}", None, f"my recipes/{NEW_NEAR}"]
    assert repo.checked() == [SAME, NEW_NEAR]
    shown = repo.shown()
    assert shown["version"] == "2.0"
    assert shown["sources"][0]["sha256"] == sha256(repo.root / "demo-2.0.tar.gz")
    assert shown["patches"][1]["sha256"] == sha256(repo.root / NEW_NEAR)
    assert f"| `{NEAR}` | refreshed | `{NEW_NEAR}` |" in (repo.root / "demo-2.0.port.md").read_text()


def test_dry_run_answers_even_if_the_new_recipe_exists(repo):
    recipe = repo.recipe(SAME, TAKEN)
    assert "+version = '2.0'" in repo.port(recipe, "--dry-run")["diff"]
    write(repo.new, "mine")
    assert f"upstream  {TAKEN}" in repo.run("port", recipe, "--to=2.0", "--dry-run").out
    assert "exists already" in repo.port(recipe, code=2)


def test_cpu_and_cuda_recipes_share_patches(repo):
    result = repo.port(repo.recipe(SAME, NEAR), repo.recipe(SAME, TAKEN, NEAR, suffix="-CUDA-12.1"))
    assert [(patch["name"], len(patch["recipes"])) for patch in result["patches"]] == [(SAME, 2), (TAKEN, 1), (NEAR, 2)]
    assert repo.checked() == repo.checked(repo.root / "demo-2.0-CUDA-12.1.eb") == [SAME, NEW_NEAR]


def test_another_patch_of_the_new_name_is_left_alone(repo):
    write(repo.root / NEW_NEAR, "someone else's")
    repo.port(repo.recipe(NEAR))
    assert repo.checked() == ["demo-2.0_near-2.patch"]


@pytest.mark.slow
def test_conflict_is_resolved_in_a_checkout_and_exported(repo, tmp_path):
    old = repo.recipe(SAME, CLASH, NEAR)
    before = old.read_bytes()
    assert verdicts(repo.port(old, code=1))[1] == (CLASH, "conflict")
    assert f"Resolve the conflict in `{CLASH}`" in (repo.root / "demo-2.0.port.md").read_text()
    repo.run("series", "checkout", repo.new, "work", code=1)
    write(tmp_path / "work/clash.txt", NEW["clash.txt"].replace("upstream's", "UPSTREAM'S"))
    repo.run("series", "continue", "work")
    repo.run("series", "export", "work")
    assert repo.checked() == [SAME, "demo-2.0_clash.patch", NEW_NEAR]
    assert (old.read_bytes(), (repo.root / CLASH).read_text()) == (before, PATCHES["clash"])


@pytest.mark.slow
@pytest.mark.parametrize("trust", [False, True])
def test_a_stand_in_gives_its_checksum_only_on_trust(repo, tmp_path, trust):
    stand_in = (repo.root / "demo-2.0.tar.gz").rename(tmp_path / "repacked.tar.gz")
    result = repo.port(repo.recipe(SAME), "--new-source", stand_in, *["--trust-source"] * trust)
    assert repo.shown()["sources"][0]["sha256"] == (sha256(stand_in) if trust else None)
    assert ("only stands in" in result["notes"][0]) != trust
    assert sha256(repo.root / "demo-1.0.tar.gz") not in repo.new.read_text()


def dated(repo, body, given):
    """Port a recipe whose source has a date in its name, and trust an archive of this name."""
    old = (repo.root / "demo-1.0.tar.gz").rename(repo.root / "demo-1.0-20220414.tar.gz")
    new = (repo.root / "demo-2.0.tar.gz").rename(repo.root / given)
    recipe = write_recipe(repo.root, f"{body}\nchecksums = {repo.sums(old.name)}\n")
    result = repo.port(recipe, "--new-source", new, "--trust-source")
    [source] = repo.shown(result["recipes"][0]["new"])["sources"]
    assert source["sha256"] == sha256(new)
    return source["name"], "\n".join(result["notes"])


DATE_IN_VARIABLE = "local_suff = '-20220414'\nsources = ['demo-%%(version)s%s.tar.gz' % local_suff]"


@pytest.mark.slow
@pytest.mark.parametrize("body", [DATE_IN_VARIABLE, "sources = ['demo-%(version)s-20220414.tar.gz']"])
def test_the_date_in_a_trusted_archives_name_goes_into_the_recipe(repo, body):
    name, notes = dated(repo, body, "demo-2.0-20240915.tar.gz")
    assert name == "demo-2.0-20240915.tar.gz"
    assert "and not demo-2.0-20220414.tar.gz" in notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "given"),
    [
        ("", "demo-2.0-repacked.tar.gz"),
        ("", "demo-2.1-20220414.tar.gz"),
        ("\nversionsuffix = local_suff", "demo-2.0-20240915.tar.gz"),
    ],
)
def test_another_name_of_a_trusted_archive_gets_a_note(repo, more, given):
    name, notes = dated(repo, DATE_IN_VARIABLE + more, given)
    assert name == "demo-2.0-20220414.tar.gz"
    assert f"asks for {name}, but --new-source is {given}" in notes


@pytest.mark.slow
def test_the_release_on_this_machine_wins_over_a_stand_in(repo, tmp_path):
    stand_in = write_archive(tmp_path / "demo-2.0.tar.gz", {f"other/{name}": data for name, data in NEW.items()})
    repo.port(repo.recipe(SAME), "--new-source", stand_in)
    assert repo.shown()["sources"][0]["sha256"] == sha256(repo.root / "demo-2.0.tar.gz")


def test_excluded_tests_that_are_gone_are_flagged(repo):
    more = "excluded_tests = {\n    '': [\n        'test_stays',\n        'test_goes',\n    ],\n}\n"
    [finding] = repo.port(repo.recipe(more=more))["recipes"][0]["excluded_tests"]
    lines = repo.new.read_text().splitlines()
    flagged = ["        # TODO(port): test/test_goes.py is not in the sources", "        'test_goes',"]
    assert lines[finding["line"] - 2 : finding["line"]] == flagged


def bundle(repo, version):
    other = "    ('other', '1.0', {'nosource': True}),\n"
    options = f"{{'patches': [{TAKEN!r}, {NEAR!r}], 'checksums': {repo.sums('demo-1.0.tar.gz', TAKEN, NEAR)}}}"
    body = f"exts_defaultclass = 'PythonPackage'\nexts_list = [\n{other}    ('demo', {version}, {options}),\n]\n"
    return write_recipe(repo.root, body, name="kit", easyblock="Bundle")


@pytest.mark.parametrize(
    ("version", "args", "name"),
    [
        ("'1.0'", ["--part=demo", "--recipe-version=7"], "kit-7.eb"),
        ("'1.0'", ["--part=demo"], "kit-1.0-demo-2.0.eb"),
        ("version", [], "kit-2.0.eb"),
    ],
)
def test_one_extension_of_a_bundle(repo, version, args, name):
    result = repo.port(bundle(repo, version), *args)
    assert [patch["part"] for patch in result["patches"]] == ["demo", "demo"]
    assert repo.checked(repo.root / name) == [NEW_NEAR]
    written = (repo.root / name).read_text()
    assert "('other', '1.0'," in written
    assert sha256(repo.root / "demo-2.0.tar.gz") in written


def test_a_bundle_needs_a_part(repo):
    assert "--part: demo" in repo.port(bundle(repo, "'1.0'"), code=2)


def test_templates_in_patch_names_do_not_follow_the_version(repo):
    recipe = repo.recipe(SAME, NEAR)
    write(recipe, recipe.read_text().replace("'demo-1.0_", "'%(name)s-%(version)s_"))
    repo.port(recipe)
    assert repo.checked() == [SAME, NEW_NEAR]


@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (b"", "latin-1")])
def test_encoding_and_line_ends_are_kept(repo, mark, encoding):
    recipe = repo.recipe(TAKEN, NEAR, more="# Müller\nexcluded_tests = {'': ['test_goes']}\n")
    write(recipe, mark + recipe.read_text().replace("\n", "\r\n").encode(encoding))
    repo.port(recipe)
    data = repo.new.read_bytes()
    assert data.startswith(mark + b"easyblock")
    assert "# Müller\r\n# TODO".encode(encoding) in data
    assert data.count(b"\n") == data.count(b"\r\n")
    assert repo.shown()["patches"][0]["name"] == NEW_NEAR


@pytest.mark.parametrize("version", ["../2", "2/0", "2'+str(1)+'", "%(name)s", "2\n", "", "2..0"])
def test_what_is_no_version_is_refused(repo, version):
    assert "is not a version" in repo.port(repo.recipe(SAME), f"--to={version}", code=2)


@pytest.mark.parametrize(
    ("old", "new", "args", "said"),
    [
        ("", "", ["--to=3.0"], "--new-source"),
        ("", "", ["--to=1.0"], "1.0 already"),
        ("", "", ["--trust-source"], "needs an archive"),
        ("", "", ["--summary=my recipes/demo-2.0.eb"], "another --summary"),
        ("SOURCE_TAR_GZ", "'demo-1.0.tar.gz'", [], "eb would take the old one"),
        ("version = '1.0'", "version = '1.' + '0'", [], "is computed"),
        (SAME, "lost.patch", [], "lost.patch is not in"),
    ],
)
def test_nothing_is_written_when_the_job_cannot_be_done(repo, old, new, args, said):
    recipe = repo.recipe(NEAR, SAME)
    write(recipe, recipe.read_text().replace(old, new))
    error = repo.port(recipe, *args, code=2)
    assert said in error
    assert "hint: " in error


def kit(repo, start_dir):
    sums = repo.sums("demo-1.0.tar.gz", SAME, NEAR)
    options = f"'start_dir': {start_dir!r}, 'sources': [SOURCE_TAR_GZ], 'patches': {[SAME, NEAR]}, 'checksums': {sums}"
    body = f"default_easyblock = 'Tarball'\ncomponents = [\n    ('demo', '1.0', {{{options}}}),\n]\n"
    recipe = write_recipe(repo.root / "draft", body, name="kit", easyblock="Bundle").rename(repo.root / "kit-1.0.eb")
    return repo.port(recipe, "--part=demo", "--recipe-version=1.1")


def nest(repo, folder):
    for version, files in (("1.0", OLD), ("2.0", NEW)):
        members = {f"demo-{version}/{folder}{name}": data for name, data in files.items()}
        write_archive(repo.root / f"demo-{version}.tar.gz", members | {f"demo-{version}/README": "Read me.\n"})


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["", "lib/"])
def test_a_components_patches_are_ported_in_its_start_dir(repo, folder):
    nest(repo, folder)
    result = kit(repo, "%(name)s-%(version)s/" + folder)
    assert verdicts(result) == [(SAME, "kept"), (NEAR, "refreshed")]
    assert {patch["part"] for patch in result["patches"]} == {"demo"}
    assert repo.checked(repo.root / "kit-1.1.eb") == [SAME, NEW_NEAR]
    assert sha256(repo.root / "demo-2.0.tar.gz") in (repo.root / "kit-1.1.eb").read_text()


def test_patches_for_the_build_folder_stay_with_a_note(repo):
    assert all("was not tried" in patch["review"][0] for patch in kit(repo, None)["patches"])


def test_checksums_json_gets_the_new_files_and_keeps_the_old(repo):
    recipe = repo.recipe(NEAR)
    recipe.write_text(re.sub(r"checksums = \[.*?\n\]\n", "", recipe.read_text(), flags=re.S))
    old = {name: sha256(repo.root / name) for name in ("demo-1.0.tar.gz", NEAR)}
    write(repo.root / "checksums.json", json.dumps(old))
    repo.run("port", "--to=2.0", recipe)
    new = {name: sha256(repo.root / name) for name in ("demo-2.0.tar.gz", NEW_NEAR)}
    assert json.loads((repo.root / "checksums.json").read_text()) == old | new
    assert "checksums" not in repo.new.read_text()
    assert repo.checked() == [NEW_NEAR]


def test_the_new_source_is_downloaded_unless_offline(repo, tmp_path, monkeypatch):
    release = (repo.root / "demo-2.0.tar.gz").rename(write(tmp_path / "upstream/demo-2.0.tar.gz", ""))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=release.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            recipe = repo.recipe(NEAR, more=f"source_urls = ['http://127.0.0.1:{server.server_port}/']\n")
            args = recipe, "--sourcepath", tmp_path / "sources"
            assert "--new-source" in repo.port(*args, code=2)
            monkeypatch.delenv("EBMEND_OFFLINE")
            assert "check the version" in repo.port(*args, "--to=2.1", code=2)
            result = repo.port(*args)
        finally:
            server.shutdown()
    assert result["recipes"][0]["sources"][0]["sha256"] == sha256(release)
    assert (tmp_path / "sources/d/demo/demo-2.0.tar.gz").read_bytes() == release.read_bytes()


def test_a_patch_for_a_subfolder_stays_one(repo):
    nest(repo, "lib/")
    recipe = repo.recipe(NEAR)
    recipe.write_text(recipe.read_text().replace(f"    {NEAR!r},", f"    ({NEAR!r}, 'lib'),"))
    assert verdicts(repo.port(recipe)) == [(NEAR, "refreshed")]
    assert repo.checked() == [NEW_NEAR]
