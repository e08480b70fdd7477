"""One pass, one skip and one failure, as GoogleTest, Automake, Meson and Cargo print them."""

GTEST = """\
[==========] Running 4 tests from 2 test suites.
[ RUN      ] Vec.Ok
error: harmless[       OK ] Vec.Ok (0 ms)
[ RUN      ] Vec.Skip
[  SKIPPED ] Vec.Skip (0 ms)
[ RUN      ] All/P.Near/1
error: harmless
t.cc:7: Failure
residual exceeds 1

[  FAILED  ] All/P.Near/1, where GetParam() = 2 (0 ms)
[==========] 3 tests from 2 test suites ran. (0 ms total)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test, listed below:
[  SKIPPED ] Vec.Skip
[  FAILED  ] 1 test, listed below:
[  FAILED  ] All/P.Near/1, where GetParam() = 2
"""
BRIEF = """\
t.cc:7: Failure
residual exceeds 1
[  FAILED  ] Vec.Eq (0 ms)
[==========] 3 tests from 2 test suites ran. (0 ms total)
[  PASSED  ] 1 test.
[  SKIPPED ] 1 test.
"""
COUNTS = "# TOTAL: 3\n# PASS:  1\n# SKIP:  1\n# XFAIL: 0\n# FAIL:  1\n# XPASS: 0\n# ERROR: 0\n"
AUTOMAKE = f"""\
ERROR: lint
PASS: ok.sh
FAIL: sub/bad.sh
SKIP: skip.sh
{COUNTS}
FAIL: sub/bad.sh
================

residual exceeds 1
FAIL sub/bad.sh (exit status: 1)

{"=" * 76}
{COUNTS}make[2]: *** [Makefile:515: test-suite.log] Error 1
"""
RULE = "\u2015" * 30
MESON = f"""\
1/3 p:ok      OK              0.02s
2/3 p:bad one FAIL            0.01s   exit status 1
{RULE} \u2700  {RULE}
residual exceeds 1
{RULE}
3/3 p:skip    SKIP            0.02s   exit status 77
Summary of Failures:
2/3 p:bad one FAIL            0.01s   exit status 1
Ok:                1
Fail:              1
"""
CARGO = """\
running 3 tests
test ig ... ignored
test ok ... ok
test m::bad ... FAILED
failures:
---- m::bad stdout ----
thread 'm::bad' panicked at src/main.rs:4:24:
residual exceeds 1
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.36s
"""
SAMPLES = {GTEST: "All/P.Near/1", BRIEF: "Vec.Eq", AUTOMAKE: "sub/bad.sh", MESON: "p:bad one", CARGO: "m::bad"}
"""Each with the id of the test that fails."""
