"""`ebmend build --resume`, with real compilers whose calls are counted."""

import shutil
import subprocess
import sys

import pytest

from ebmend.masking import Masker
from ebmend.publish.comment import render_comment
from ebmend.report.files import load_report
from ebmend.report.model import PullRequestRecord
from support.builds import other_eb
from support.projects import PYTEST, Project, snapshot
from support.recipes import write

pytestmark = pytest.mark.eb

SOURCES = {
    "main.c": "#include <stdio.h>\nint a(void), b(void), c(void);\n"
    'int main(void) { printf("%d %d %d", a(), b(), c()); }\n',
    "a.c": "int a(void) { return 1; }\n",
    "b.c": '#include "b.h"\nint b(void) { return B; }\n',
    "b.h": "#define B 2\n",
    "c.c": '#include "config.h"\n#ifndef EXTRA\n#define EXTRA 0\n#endif\nint c(void) { return C + EXTRA; }\n',
}
MAKE = {
    "configure": "#!/bin/sh\necho '#define C 3' >config.h\necho \"PREFIX = ${1#*=}\" >prefix.inc\n",
    "Makefile": "include prefix.inc\nCC = gcc\nCFLAGS = -O1\nprog: main.o a.o b.o c.o\n\t$(CC) -o $@ $^\n"
    "c.o: config.h\ninstall:\n\tcp prog $(PREFIX)\n",
}
CMAKE = {
    "config.h.in": "#define C 3\n",
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nconfigure_file(config.h.in config.h)\n"
    "include_directories(${CMAKE_BINARY_DIR})\nadd_executable(prog main.c a.c b.c c.c)\n"
    "install(TARGETS prog DESTINATION .)\n",
}
INSTALLS_PROG = {"sanity_check_paths": {"files": ["prog"], "dirs": []}}


def counting_compiler(project):
    """A gcc that adds the name of each of the project's sources that it compiles to $TRACE."""
    script = """#!/bin/sh
for word; do case "${word##*/}" in main.c|a.c|b.c|c.c) echo "${word##*/}" >>"$TRACE";; esac; done
exec /usr/bin/gcc "$@"
"""
    write(project.root / "bin/gcc", script).chmod(0o755)
    project.workshop.env |= {"PATH": f"{project.root}/bin:{sys.prefix}/bin:/usr/bin:/bin", "CC": "gcc"}


def output_of(project):
    return subprocess.check_output([project.workshop.installed("demo", "prog")], text=True)


@pytest.mark.parametrize(
    ("files", "parameters"),
    [
        (MAKE, {"easyblock": "ConfigureMake"}),
        (CMAKE, {"easyblock": "CMakeMake"}),
        (CMAKE, {"easyblock": "CMakeMake", "generator": "Ninja", "build_cmd": "ninja", "install_cmd": "ninja install"}),
    ],
    ids=["make", "cmake", "ninja"],
)
def test_only_what_a_patch_touches_is_compiled_and_the_result_is_that_of_a_clean_build(workshop, files, parameters):
    project = Project(workshop, SOURCES | files, **parameters, **INSTALLS_PROG)
    counting_compiler(project)
    rpath = ["--rpath"]  # so that the compiler is a wrapper in eb's temporary folder
    project.set_patches(one={"a.c": ("1", "10"), "added.txt": "text\n"})
    built = project.build("--keep-build", eb=rpath)
    assert (project.traced(), output_of(project)) == (["a.c", "b.c", "c.c", "main.c"], "10 2 3")

    def resume(**patches):
        project.set_patches(**patches)
        again = project.build("--keep-build", "--resume", built.folder, eb=rpath)
        assert again.code == 0 and again["demo"]["resumed_from"] == str(built.folder), again.out + again.err
        return again, (project.traced(), output_of(project))

    built, seen = resume(one={"a.c": ("1", "11"), "added.txt": "text\n"})
    assert seen == (["a.c"], "11 2 3")
    built, seen = resume(two={"b.h": ("2", "20")})
    assert seen == (["a.c", "b.c"], "1 20 3") and not list(project.build_dir.rglob("added.txt"))
    resumed = workshop.installed("demo", "prog").read_bytes()
    assert len(project.ebmend("kept", "list", "--format=json").json["builds"]) == 1
    assert project.build(eb=[*rpath, "--rebuild"]).code == 0
    assert len(project.traced()) == 4 and workshop.installed("demo", "prog").read_bytes() == resumed


def test_makefile_with_other_flags_compiles_everything(workshop):
    project = Project(workshop, SOURCES | MAKE, easyblock="ConfigureMake", **INSTALLS_PROG)
    built = project.build("--keep-build")
    project.set_patches(flags={"Makefile": ("-O1", "-O1 -DEXTRA=30")})
    again = project.build("--resume", built.folder)
    assert output_of(project) == "1 2 33" and "all was compiled again" in again["demo"]["notes"][0]
    assert project.ebmend("kept", "list", "--format=json").json["builds"] == []


def test_recipes_edits_are_made_once_and_those_of_the_build_system_stay(workshop):
    stamp = "b.o: edited\nedited:\n\tsed -i s/2/22/ b.h && touch edited\n"
    files = SOURCES | MAKE | {"Makefile": MAKE["Makefile"] + stamp}
    edits = {
        "preconfigopts": "sed -i 's/C +/10 + C +/' c.c &&",
        "prebuildopts": "sed -i 's/return/return 10 +/' a.c &&",
    }
    project = Project(workshop, files, easyblock="ConfigureMake", **edits, **INSTALLS_PROG)
    built = project.build("--keep-build")
    assert output_of(project) == "11 22 13"
    for added in (100, 200):
        project.set_patches(more={"b.c": ("return B", f"return {added} + B")})
        built = project.build("--keep-build", "--resume", built.folder)
        assert output_of(project) == f"11 {added + 22} 13"


def test_pip_compiles_one_extension_and_installs_no_module_of_a_dropped_patch(workshop):
    files = {
        "setup.py": "from setuptools import Extension, setup\n"
        "setup(name='demo', version='1.0', packages=['demo'],"
        " ext_modules=[Extension(f'demo.{n}', [f'{n}.c']) for n in 'ab'])\n",
        "demo/__init__.py": "import ctypes, glob\n"
        "def call(n): return getattr(ctypes.CDLL(glob.glob(f'{__path__[0]}/{n}.*.so')[0]), n)()\n",
        "tests/test_it.py": "import demo\ndef test_it(): assert demo.call('a') == 5\n",
        **{name: SOURCES[name] for name in ("a.c", "b.c", "b.h")},
    }
    version = ".".join(map(str, sys.version_info[:3]))
    parameters = {"dependencies": [("Python", version)], "sanity_check_paths": None, "sanity_pip_check": False}
    project = Project(
        workshop, files, easyblock="PythonPackage", runtest=f"cd tests && {PYTEST}", testinstall=True, **parameters
    )
    project.fake_module("Python", version)
    counting_compiler(project)
    project.set_patches(extra={"b.c": ("return", "return "), "demo/extra.py": "x = 1\n"})
    built = project.build()
    assert (built["demo"]["failed_step"], project.traced()) == ("test", ["a.c", "b.c"]), built.out
    patch = project.patch_file("try.patch", {"demo/__init__.py": ("n)()", "n)() * 5")})
    assert project.retest(built, "--patch", patch) == {"test_it": "passes"}, "it must reach the installed copy"

    def installed():
        site = next(workshop.installed("demo", "lib").glob("python*/site-packages/demo"))
        return {path.name: path.read_bytes() for path in site.iterdir() if path.is_file()}

    project.set_patches(fix={"a.c": ("1", "5"), "b.c": ("return", "return ")})
    again = project.build("--resume", built.folder)
    assert (again.code, project.traced(), again["demo"]["tests_run"]) == (0, ["a.c"], "all"), again.out
    resumed = installed()
    assert project.build(eb=["--rebuild"]).code == 0
    assert resumed == installed() and "extra.py" not in resumed


def traced_tests(name, body="pass", imports=""):
    lines = f"import os, unittest\n{imports}\nclass Test{name.title()}(unittest.TestCase):\n    def test_it(self):\n"
    return lines + f"        open(os.environ['TRACE'], 'a').write('{name}\\n')\n        {body}\n"


SUITES = {
    "lib.py": "x = 1\n",
    "test_bad.py": traced_tests("bad", "self.fail('no')"),
    "test_base.py": traced_tests("base") + "helper = 1\n",
    "test_user.py": traced_tests("user", imports="from test_base import helper"),
    "test_zsound.py": traced_tests("zsound"),
}
MENDED = {"test_bad.py": ("self.fail('no')", "pass")}
ALL = ["bad", "base", "user", "zsound"]


def comment_on(built):
    pull = PullRequestRecord(number=1, head_sha="a" * 40, base_sha="b" * 40)
    return render_comment(load_report(built.folder, Masker({})).report, pull, "me", "GIST")


@pytest.mark.parametrize(
    "runtest", [f"{PYTEST} -v -n 2 --junitxml=out.xml", "python3 -m unittest -v"], ids=["xdist", "unittest"]
)
def test_only_failed_and_touched_test_files_run_and_that_is_no_plain_success(workshop, runtest):
    project = Project(workshop, SUITES, runtest=runtest)
    built = project.build()
    assert (project.traced(), built["demo"]["tests_run"], built["demo"]["resumed_from"]) == (ALL, "all", None)
    assert project.retest(built) == {"test_it": "fails"} and project.traced() == ["bad"]
    project.set_patches(fix=MENDED, other={"test_base.py": ("helper = 1", "helper = 2")})
    again = project.build("--resume", built.folder)
    build = again["demo"]
    assert (again.code, project.traced()) == (0, ["bad", "base", "user"])
    assert (build["tests_run"], build["left_out_tests"]) == ("some", ["test_zsound.py"])
    assert build["comparison"]["removed"] == [] and len(build["comparison"]["not_run"]) == 1
    assert again.out.startswith("INCOMPLETE") and "SUCCESS" not in again.markdown + comment_on(again)
    for view in (again.out, again.markdown, comment_on(again), (again.folder / "report.html").read_text()):
        assert "Not run again: 1 test file that had passed" in view
    assert (
        project.ebmend("triage", again.folder, "--base", built.folder, "--format=json").json["comparison"]["removed"]
        == []
    )
    assert project.build(eb=["--rebuild"])["demo"]["comparison"]["added"] == []


@pytest.mark.parametrize(
    ("options", "edits", "flags"),
    [("", {"lib.py": ("1", "2")}, []), ("", {}, ["--tests=all"]), ("-x", {}, [])],
    ids=["other source", "asked", "stopped early"],
)
def test_all_tests_run_when_any_could_be_affected(workshop, options, edits, flags):
    project = Project(workshop, SUITES, runtest=f"{PYTEST} {options}")
    built = project.build()
    project.traced()
    project.set_patches(fix=MENDED | edits)
    again = project.build("--resume", built.folder, *flags)
    assert (project.traced(), again["demo"]["tests_run"]) == (ALL, "all") and again.out.startswith("SUCCESS")
    assert "This build was resumed" in comment_on(again)


def test_refusal_says_what_changed_and_no_failed_attempt_costs_the_kept_build(workshop):
    project = Project(workshop, SUITES, runtest=f"{PYTEST} -q", preinstall_cmd="true")
    project.fake_module("lib", "1.0", "/usr")
    built = project.build()
    before = snapshot(project.build_dir / "demo")
    project.traced()

    def refusal(eb=(), **changes):
        project.write_recipe(**changes)
        again = project.build("--resume", built.folder, eb=eb)
        assert again.code == 2 and "cannot be resumed" in again.err and not again.folder.exists()
        return again.err

    said = refusal(["--optarch=GENERIC"], dependencies=[("lib", "1.0")], buildopts="A=1")
    assert "eb's option --optarch, the dependency lib, the parameter buildopts" in said
    archive = workshop.sources / "tree.tar.gz"
    whole = archive.read_bytes()
    archive.write_bytes(whole + bytes(512))
    assert "the source tree.tar.gz" in refusal(dependencies=None, buildopts=None)
    archive.write_bytes(whole)
    in_the_way = write(project.build_dir / "demo/1.0/system-system.ebmend-kept/file", "")
    assert "cannot be moved" in refusal()
    shutil.rmtree(in_the_way.parent)

    project.set_patches(fix=MENDED, twice={"test_bad.py": ("self.fail('no')", "return")})
    failed = project.build("--resume", built.folder)
    assert failed["demo"]["failed_step"] == "patch" and "can still be resumed" in failed.out
    assert snapshot(project.build_dir / "demo") == before

    # A build that stops before its tests still owes those that had failed.
    project.set_patches(fix=MENDED)
    stopped = project.build("--resume", built.folder, "--keep-build", eb=["--stop=build"])
    assert project.build("--resume", stopped.folder).code == 0 and project.traced() == ["bad"]


def test_easybuild_5_0_keeps_retests_and_resumes(workshop):
    project = Project(workshop, SUITES, runtest=PYTEST)
    workshop.env |= other_eb(workshop, "5.0.0")
    built = project.build()
    assert built.report["host"]["easybuild"].startswith("5.0") and project.retest(built) == {"test_it": "fails"}
    project.traced()
    project.set_patches(fix=MENDED)
    # It tells its hooks nothing of a command that fails, so the tests are not known to have run to their end.
    assert (project.build("--resume", built.folder).code, project.traced()) == (0, ALL)


def test_data_folder_that_cannot_be_written_costs_only_the_kept_build(workshop):
    project = Project(workshop, {}, runtest="false")
    write(workshop.root / "data/kept", "a file in the way")
    build = project.build()["demo"]
    assert (build["failed_step"], build["kept_build"]) == ("test", None) and "cannot be kept" in build["notes"][0]


def test_recipe_that_builds_several_times_is_not_resumed(workshop):
    project = Project(workshop, {}, runtest="false", buildopts=["A=1", "A=2"])
    again = project.build("--resume", project.build().folder)
    assert again.code == 2 and "builds several times" in again.err


def test_build_stays_kept_until_its_failed_tests_have_run_again(workshop):
    files = {"lib.py": "x = 0\n", "test_a.py": "import lib\ndef test_a(): assert lib.x\n"}
    project = Project(workshop, files, runtest=f"{PYTEST} -v")
    built = project.build()
    project.set_patches(fix={"lib.py": ("0", "1")})
    for _ in range(2):
        built = project.build("--resume", built.folder, eb=["--skip-test-step"])
        assert built.code == 0 and built["demo"]["kept_build"] and "still kept" in built["demo"]["notes"][0]
    tested = project.build("--resume", built.folder)["demo"]
    assert (tested["totals"]["passed"], tested["kept_build"]) == (1, None)
