"""A `sed` that stops the build by its script, and a `sed` or patch that leaves a setup file invalid."""

import re
import subprocess

import pytest

from ebmend.config import Settings
from ebmend.eb.info import load_eb_info
from ebmend.recipe.read import read_recipe
from ebmend.requirements.broken_files import broken_files
from ebmend.requirements.commands import lines_with_sed
from ebmend.requirements.failing_seds import failing_seds
from support.package_index import project
from support.recipes import sha256, write, write_recipe

BAD = "sed -i 's/a/b' setup.py"


@pytest.fixture
def failing(tmp_path):
    vocabulary = load_eb_info(Settings.load()).vocabulary

    def find(easyblock="PythonPackage", **options):
        body = "".join(f"{name} = {value!r}\n" for name, value in {"easyblock": easyblock, **options}.items())
        recipe = read_recipe(write_recipe(tmp_path, body), vocabulary)
        return list(failing_seds([(one, line) for one in recipe.parts for line in lines_with_sed(one, recipe)], recipe))

    return find


@pytest.mark.parametrize(
    ("line", "fails"),
    [
        (f"{BAD} && ", True),
        (f"cd . && true | cat; {BAD} && export A=$(pwd) && ", True),
        (f"false || true && {BAD} &&\n  ", True),
        ("sed -i -e 1d -e 's/\\(a/b/' *.py && ", True),
        ("sed -Ei 's/a/\\1/' $PWD/setup.py && ", True),
        ("sed -i bnowhere setup.py && ", True),
        ("sed -i 's/[:space:]//' setup.py && ", True),
        ("sed -i s//b/ setup.py && ", True),
        ("sed -i s/a/b/ setup.py", True),
        ("sed -i -e 's/(a)/\\1/' -E setup.py && ", True),
        ("sed -i -e 's/a(/b/' -E setup.py && ", False),
        (f"{BAD}; ", False),
        (f"{BAD} && true; ", False),
        (f"{BAD} || true && ", False),
        (f"{BAD} && true || true && ", False),
        (f"{BAD} | cat && ", False),
        (f"{BAD} && true\n", False),
        (f"true ||\n{BAD} && ", False),
        (f"if false; then true && {BAD} && true; fi && ", False),
        (f"echo $(true && {BAD} && true) && ", False),
        (f'echo "&& {BAD} &&" && ', False),
        (f"true # && {BAD} && ", False),
        ('END=/ && sed -i "s/a/b$END" setup.py && ', False),
        ("E=-E && sed -i 's/(a)/\\1/' setup.py $E && ", False),
        ("sed -i 's/a/b/w written' setup.py && ", False),
        ("sed -i '$!{/a/p};s//b/' setup.py && ", False),
    ],
)
def test_a_sed_is_reported_exactly_if_the_shell_line_fails(failing, tmp_path, line, fails):
    write(tmp_path / "setup.py", "a\nb\n")
    shell = subprocess.run(["bash", "-c", f"{line} true -m pip"], cwd=tmp_path, capture_output=True)
    assert (bool(failing(preinstallopts=line)), shell.returncode != 0) == (fails, fails)


@pytest.mark.parametrize(
    "options",
    [
        {"preinstallopts": "sed -i 's/a%(unknown)s' setup.py && "},
        {"preinstallopts": "sed -i 'y/é/e/' setup.py && sed -i 's/[a-Z]//' setup.py && "},
        {"preinstallopts": "sed -i ':a;s/.*/&&x/;ba' setup.py && "},
        {"preinstallopts": f"{BAD} && ", "installopts": "|| true"},
        {"preconfigopts": f"{BAD} && "},
        {"prebuildopts": f"{BAD} && "},
    ],
)
def test_what_depends_on_eb_or_the_locale_or_a_limit_is_not_reported(failing, options):
    assert failing(**options) == []


@pytest.mark.parametrize(
    ("easyblock", "options", "fails"),
    [
        ("ConfigureMake", {"preconfigopts": f"{BAD} && "}, True),
        ("ConfigureMake", {"prebuildopts": f"{BAD} && ", "skipsteps": ["configure"]}, True),
        ("ConfigureMake", {"prebuildopts": "sed -i s/a/b/ Makefile"}, True),
        ("CMakeMake", {"preconfigopts": f"{BAD} && ", "configopts": "-DA='b;c'"}, True),
        ("CMakeMake", {"preconfigopts": f"{BAD} && ", "configopts": ["-DA=1\ntrue"]}, False),
        ("ConfigureMake", {"preconfigopts": f"{BAD} && ", "skipsteps": ["configure"]}, False),
        ("ConfigureMake", {"prebuildopts": f"{BAD} && ", "build_cmd": "make || make"}, False),
        ("ConfigureMake", {"prebuildopts": "sed -i s/a/b/ Makefile", "build_cmd": "&& make"}, False),
        ("CMakeMake", {"preconfigopts": ["", f"{BAD} && "]}, True),
        ("ConfigureMake", {"pretestopts": f"{BAD} && ", "runtest": "check"}, True),
        ("ConfigureMake", {"pretestopts": f"{BAD} && ", "runtest": "check || true"}, False),
        ("ConfigureMake", {"pretestopts": f"{BAD} && "}, False),
        ("PythonPackage", {"pretestopts": f"{BAD} && ", "runtest": "pytest"}, True),
        ("PythonPackage", {"pretestopts": f"{BAD} && ", "runtest": True}, False),
        ("Tarball", {"postinstallcmds": ["true", "sed -i s/a/b %(installdir)s/bin/*"]}, True),
        ("Tarball", {"postinstallcmds": ["sed -i s/a/b/ %(installdir)s/bin/*"]}, False),
        ("Tarball", {"postinstallcmds": [BAD], "skipsteps": ["postproc"]}, False),
        ("Bundle", {"components": [("a", "1", {"easyblock": "Tarball", "postinstallcmds": [BAD]})]}, False),
        ("MakeCp", {"preconfigopts": f"{BAD} && ", "preinstallopts": f"{BAD} && "}, False),
    ],
)
def test_a_sed_stops_a_build_in_the_steps_that_run(failing, easyblock, options, fails):
    assert any(not found.doubt for found in failing(easyblock, **options)) == fails


@pytest.mark.slow
def test_check_names_the_line_of_a_compiled_builds_sed_and_lint_runs_none(tmp_path, ebmend):
    path = write_recipe(tmp_path, f"easyblock = 'CMakeMake'\npreconfigopts = {BAD + ' && '!r}\n")
    said = [ebmend(command, path, "--format=json").json["findings"] for command in ("lint", "check")]
    lines = [[one["line"] for one in findings if "unterminated" in one["message"]] for findings in said]
    assert lines == [[], [path.read_text().partition("preconfigopts")[0].count("\n") + 1]]


def test_an_easyblock_of_the_softwares_own_may_not_run_the_option(failing):
    [found] = failing("EB_numpy", preconfigopts=f"{BAD} && ")
    assert found.doubt and "unterminated" in found.found


@pytest.mark.parametrize(
    ("file", "old", "new", "tolerated_by"),
    [
        ("pyproject.toml", "project.dependencies = ['a>=1,<2']", "project.dependencies = ['a,<2']", "setuptools<61"),
        ("pyproject.toml", "project.dependencies = ['a>=1']", "project.dependencies = ['a>=']", "setuptools<67"),
        (
            "pyproject.toml",
            "project.optional-dependencies.x = ['a']",
            "project.optional-dependencies.x = ['']",
            "setuptools<61",
        ),
        ("pyproject.toml", "build-system.requires = ['a>=1']", "build-system.requires = ['>=1']", ""),
        ("pyproject.toml", "build-system.requires = ['a>=1']", "build-system.requires = ['a>=']", "pip<24.1"),
        ("setup.py", "setup(install_requires=['a>=1'])", "setup(install_requires=['a=1'])", "setuptools<61"),
        ("setup.py", "if a:\n    b()\n", "if a:\n", ""),
        ("setup.py", "setup(install_requires=['a'])", "setup(install_requires=['', '#a'])", None),
        ("setup.py", "print 'a'\n", "print 'b'\n", None),
        ("pyproject.toml", "project.dependencies = ['a b', 'c<1']", "project.dependencies = ['a b', 'c']", None),
    ],
)
def test_a_file_is_broken_if_the_edit_made_it_invalid(file, old, new, tolerated_by):
    found = broken_files(lambda path: old * (path == file), lambda path: new * (path == file))
    expected = [] if tolerated_by is None else [(f"a valid {file}", tolerated_by, None)]
    assert [(need.name, need.tolerated_by, need.doubt) for need in found] == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("sed -i 's/a/b' src/a.py", 1, "fails: unterminated `s' command"),
        ("sed -i 's/1.0//' pyproject.toml", 1, "breaks it: 'numpy>=' is not a requirement"),
        ("sed -i 's/>=3//; s/wheel/&>=/' pyproject.toml", 0, "pip<24.1 accepts that"),
    ],
)
def test_check_reports_them(site, ebmend, command, code, said):
    site.publish("app", "1.0", project("numpy>=1.0", backend=("setuptools.build_meta", "setuptools", "wheel>=3")))
    path = site.bundle(
        "app", "1.0", dependencies=[("SciPy-bundle", "1")], more=f"preinstallopts = {command + ' && '!r}"
    )
    done = site.run(ebmend, "check", path, "--fix", output="text")
    assert (done.code, said in " ".join(done.out.split())) == (code, True), done.out
    assert "--fix" not in site.run(ebmend, "check", path, output="text").out.partition("next:")[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "more", "code", "said"),
    [
        ("pyproject.toml", "a = 1", "a = ", "", 1, "needs a valid pyproject.toml, but a patch breaks it: Invalid"),
        ("pyproject.toml", "a = 1", "a = ", "sed -i 's/= $/= 2/' pyproject.toml && ", 0, "1 of 1 patch"),
        ("setup.py", "setup()", "setup(", "", 1, "needs a valid setup.py, but a patch breaks it"),
        ("setup.py", "setup()", "setup(install_requires=['a b'])", "", 1, "a patch breaks it: 'a b' is not a"),
        ("pyproject.toml", "a = ", "b = ", "", 0, "but ebmend cannot read that: Invalid"),
        ("pyproject.toml", "a = 1", f"a = '{'.' * 201}'", "", 0, "cannot read that: it has a line with more than"),
    ],
)
def test_a_patch_that_breaks_a_setup_file_is_an_error_and_an_unreadable_one_gets_a_note(
    site, ebmend, file, old, new, more, code, said
):
    site.publish("app", "1.0", {file: f"{old}\n"})
    patch = write(site.root / "app-1.0_a.patch", f"Why\n--- a/{file}\n+++ b/{file}\n@@ -1 +1 @@\n-{old}\n+{new}\n")
    path = site.bundle("app", "1.0", more=f"preinstallopts = {more!r}")
    options = f"'patches': [{patch.name!r}], 'checksums': [\\1, {sha256(patch)!r}]"
    write(path, re.sub(r"'checksums': \[(.*)\]", options, path.read_text()))
    patch.rename(path.with_name(patch.name))
    done = site.run(ebmend, "check", path, "--all-sources", output="text")
    assert (done.code, said in " ".join(done.out.split())) == (code, True), done.out
