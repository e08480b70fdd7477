"""What tools print, and which line of it is the cause. The labels are model-labelled."""

import tomllib

import pytest

from ebmend.triage import knowledge as knowledge_module

MAKE = "\nmake: *** [Makefile:2: all] Error 1\n"
# The kind, then the output, with the cause's line marked by `>`.
OUTPUT = r"""
compile       >a.c:1:26: error: 'x' undeclared (first use in this function)
compile       a.cpp:3:40:   required from here¶>/usr/include/c++/12/optional:233:15: error: non-static data member
compile       >a.c:1:16: error: unused variable 'u' [-Werror=unused-variable]¶cc1: all warnings being treated as errors
compile       >a.c:1:10: fatal error: zork.h: No such file or directory¶compilation terminated.
compile       a.c:1:9: warning: unused¶    1 | puts("No space left on device");¶>a.c:2:1: error: expected ';'
compile       >cc1: error: bad value 'zen9' for '-march=' switch
compile       a.c: Assembler messages:¶>a.c:1: Error: no such instruction: `vfoo %eax'
compile       a.f90:3:1:¶¶    3 | x=1¶      | 1¶>Error: Symbol 'x' at (1) has no IMPLICIT type
compile       >a.cu(1): error: identifier "y" is undefined
compile       >C:\a\a.cpp(12): error C2065: 'x': undeclared identifier
compile       >error[E0308]: mismatched types¶error: could not compile `a` (bin "a") due to 1 previous error
compile       >error: expected expression, found `;`¶error: could not compile `a` (bin "a") due to 1 previous error
compile       >make: *** No rule to make target 'x.o', needed by 'all'.
compile       >a.c:1:1: error: first¶make[1]: *** [a.o] Error 1¶/usr/bin/ld: cannot find a.o
compile       FAILED: a.o¶>a.cc:1:1: error: first¶-- Looking for x.h - found¶ninja: build stopped: subcommand failed.
compile       /bin/sh: line 1: git: command not found¶gcc -c b.c¶>b.c:1:1: error: real
compile       ##[group]Run make¶make || echo No space left on device¶##[endgroup]¶>a.c:1:1: error: real
compile       >a.cc:1:37: sorry, unimplemented: non-trivial designated initializers not supported
compile       >a.cc:1:26: error: static assertion failed: No space left on device
compile       a.f:1:0:¶¶>Fatal Error: Cannot open included file 'mpif.h'
compile       >f951: Error: Unexpected end of file in 'a.f90'
compile       >      a.pyx:2:9: undeclared name not builtin: zork¶      Cython.Compiler.Errors.CompileError: a.pyx
compile             sh: 1: git: not found¶      gcc -c b.c¶>      Fatal Error: Cannot open module file 'm.mod' at (1)
compile       error: failed to run custom build command for `a`¶>  thread 'main' panicked at build.rs:1:11:¶  no OpenSSL
link          >/usr/bin/ld:./libz.so: file format not recognized; treating as linker script
link          >collect2: fatal error: cannot find 'ld'
configure     >configure.ac:4: error: possibly undefined macro: AC_PROG_ZORK
configure     checking for gcc... gcc¶>./configure: line 4447: syntax error near unexpected token `a,'
checksum      >sha256sum: WARNING: 1 computed checksum did NOT match
patch         >can't find file to patch at input line 3¶1 out of 1 hunk ignored
unknown       >gzip: stdin: not in gzip format¶tar: Error is not recoverable: exiting now
crash         >Program received signal SIGFPE: Floating-point exception¶#0  0x7f3c8465a04f in ???
timeout       >make: *** [Makefile:2: all] CPU time limit exceeded
disk-full     >gcc: internal compiler error: File size limit exceeded signal terminated program as
missing-dependency  >error: [Errno 2] No such file or directory: 'icx'
link          /usr/bin/ld: a.o: in function `main':¶>a.c:(.text+0xa): undefined reference to `f'¶collect2: error: ld returned 1 exit status
link          >/usr/bin/ld: cannot find -lzork: No such file or directory
link          >/usr/bin/ld: b.o:(.data+0x0): multiple definition of `g'; a.o:(.data+0x0): first defined here
link          >ld.lld: error: undefined symbol: foo¶clang: error: linker command failed with exit code 1
link          >a.obj : error LNK2019: unresolved external symbol f¶a.exe : fatal error LNK1120: 1 unresolved externals
link          CMake Error at Modules/CMakeTestCCompiler.cmake:70 (message):¶>    /usr/bin/ld: cannot find -lzork
configure     conftest.c:1:10: fatal error: x.h: No such file¶checking for x... no¶>configure: error: x is too old
configure     ./configure: line 9: 123 Segmentation fault      ./conftest¶>configure: error: cannot run C programs
configure     >CMake Error at CMakeLists.txt:3 (message):¶  BLAS is too old¶¶-- Looking for zz.h - not found
configure     sh: 1: lsb_release: not found¶-- Found X¶>CMake Error at CMakeLists.txt:3 (message):¶  HDF5 is needed
configure     >meson.build:3:0: ERROR: Dependency "zlib" not found, tried pkgconfig
download      >fatal: unable to access 'https://example.org/a.git/': Could not resolve host: example.org
missing-dependency  >make: bisonx: No such file or directory
missing-dependency  >error: no matching package named `zork` found
missing-dependency  >ERROR: Could not find a version that satisfies the requirement zork¶ERROR: No matching distribution found
missing-dependency  >Error in library(x) : there is no package called 'x'¶ERROR: lazy loading failed for package 'y'
import        Traceback (most recent call last):¶  File "setup.py", line 1, in <module>¶>ModuleNotFoundError: No module named 'Cython'¶error: subprocess-exited-with-error
unknown       >HDF5 was not found; set HDF5_DIR¶[end of output]¶note: This error originates from a subprocess¶error: metadata-generation-failed
crash         >terminate called after throwing an instance of 'c10::Error'¶  what():  bad index¶Fatal Python error: Aborted
crash         >free(): invalid pointer¶Aborted (core dumped)
crash         >bash: line 1:  3637 Segmentation fault      ./a.out
gpu           >nvcc fatal   : Unsupported gpu architecture 'sm_20'
disk-full     a.c:1:1: error: junk¶>a.c:1:1: fatal error: error closing a.s: No space left on device
out-of-memory >g++: fatal error: Killed signal terminated program cc1plus
out-of-memory >virtual memory exhausted: Cannot allocate memory
out-of-memory a.c:1:1: error: junk¶make: *** [a.o] Error 1¶>slurmstepd: error: Detected 1 oom_kill event in StepId=1.batch.
timeout       make: *** [a.o] Terminated¶>slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2025-01-02T03:04:05 DUE TO TIME LIMIT ***
timeout       >ERROR: Job failed: execution took longer than 1h0m0s seconds
"""  # noqa: E501
ROWS = [row.split(None, 1) for row in OUTPUT.strip().split("\n")]


@pytest.mark.parametrize(("kind", "output"), ROWS)
def test_the_marked_line_is_the_headline(kind, output, read):
    lines = output.split("¶")
    [at] = [number for number, line in enumerate(lines) if line.startswith(">")]
    lines[at] = lines[at][1:]
    cause = read(("\n".join(lines) + MAKE).encode()).causes[0]
    assert cause.kind == kind
    assert " ".join(lines[at].split()) in cause.headline
    assert cause.line == at + 1 or kind == "unknown"


@pytest.mark.parametrize(("code", "kind"), [(1, "unknown"), (124, "timeout"), (137, "out-of-memory"), (139, "crash")])
def test_an_exit_code_speaks_when_nothing_else_does(code, kind, read):
    cause = read(f"linking the solver\n##[error]Process completed with exit code {code}.\n").causes[0]
    assert (cause.kind, cause.headline[:18]) == (kind, "linking the solver")


@pytest.mark.parametrize(
    "log",
    [
        "conftest.c:1:1: error: no\nchecking for x... no\nconfig.status: creating Makefile\n",
        "a.c:1:1: error: no\nmake: [Makefile:2: all] Error 1 (ignored)\n[100%] Built target a\n",
        "ERROR: pip's dependency resolver does not currently take into account\nSuccessfully installed a-1\n",
        "##[group]Run make\n##[endgroup]\nfatal: no such ref\nPost job cleanup.\nCleaning up orphan processes\n",
        "Running test_nn 1/1 ... [2025-01-02 03:04:05.1]\ntest_nn 1/1 was successful, full logs can be found\n",
    ],
)
def test_harmless_errors_pass(log, read):
    assert read(log).causes == ()


def test_the_clean_up_of_a_failed_job_is_no_pass(read):
    result = read("##[error]Unable to find Python 3.99\nCleaning up orphan processes\n")
    assert result.causes[0].headline == "Unable to find Python 3.99"


def record(level, message):
    return f"== 2023-05-01 10:00:00,123 easyblock.py:12 {level} {message}\n"


def test_easybuild_4_has_the_output_inside_its_error(read):
    log = (
        record("INFO", "Starting configure step")
        + record("INFO", 'cmd "./configure" exited with exit code 0 and output:\nx.c:1:1: error: a probe')
        + record("INFO", "Starting build step")
        + record("INFO", "running cmd: make")
        + record("ERROR", 'EasyBuild crashed with an error (at e.py:1 in f): cmd "make" exited with exit code 2:')
        + f"a.cc:3:1: error: foo was not declared{MAKE}"
        + record("WARNING", 'build failed (first 300 chars): cmd "make" exited with exit code 2')
    )
    assert [(c.kind, c.headline) for c in read(log).causes] == [("compile", "a.cc:3:1: error: foo was not declared")]


def test_the_built_in_knowledge_meets_the_rules_for_a_site_and_repeats_no_name():
    table = tomllib.loads(knowledge_module._BUILT_IN.read_text(encoding="utf-8"))
    knowledge_module.check_table(table)
    names = [signature["name"] for signature in table["signature"]]
    assert len(names) == len(set(names))
