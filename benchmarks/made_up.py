"""Seeded test results and logs, in the shapes that PyTorch's tests and a compile step leave."""

import random

_OPERATIONS = ("add", "baddbmm", "conv_transpose3d", "fft_irfft2", "linalg_lstsq", "masked_softmax", "topk", "where")
_TYPES = ("bool", "complex128", "float16", "float32", "int32")
_ERRORS = ("AssertionError: Scalars are not close!", "RuntimeError: no kernel image", "TypeError: unhashable type")
_FRAME = '  File "/build/pytorch/torch/testing/_internal/wrap{0}.py", line {0}7, in inner\n    return test(*args)\n'
PER_FILE = 500


def _files(tests):
    """Each file's name and its tests. A quarter are skipped, and one in 1,500 fails."""
    chance = random.Random(0)
    for file in range(tests // PER_FILE):
        cases = []
        for number in range(PER_FILE):
            name = f"test_out_{chance.choice(_OPERATIONS)}_{number}_cpu_{chance.choice(_TYPES)}"
            state = chance.choices(("PASSED", "SKIPPED", "FAILED"), (1124, 375, 1))[0]
            cases.append((name, state, chance.choice(_ERRORS)))
        yield f"test_part{file}", cases


def _trace(error):
    return f"Traceback (most recent call last):\n{''.join(map(_FRAME.format, range(1, 11)))}{error}\n"


def _count(cases, state):
    return sum(found == state for _, found, _ in cases)


def junit_folder(folder, tests):
    for file, cases in _files(tests):
        counts = f'tests="{PER_FILE}" errors="0" failures="{_count(cases, "FAILED")}"'
        parts = [f'<testsuites><testsuite name="pytest" {counts} skipped="{_count(cases, "SKIPPED")}">']
        for name, state, error in cases:
            parts.append(f'<testcase classname="TestOpsCPU" name="{name}" time="0.25" file="{file}.py"')
            if state == "SKIPPED":
                parts.append(f'><skipped message="needs a GPU">{file}.py:12: needs a GPU</skipped></testcase>')
            elif state == "FAILED":
                parts.append(f'><failure message="{error}">{_trace(error)}</failure></testcase>')
            else:
                parts.append("/>")
        (suite := folder / "python-pytest" / file).mkdir(parents=True)
        (suite / f"{file}-1.xml").write_text("".join(parts) + "</testsuite></testsuites>")
    return folder


def pytest_log(path, tests):
    with open(path, "w") as log:
        for file, cases in _files(tests):
            lines = [f"Running {file} 1/1 ... [2026-01-05 10:00:00.000000]", " test session starts ".center(80, "=")]
            lines += [f"collected {PER_FILE} items", ""]
            for number, (name, state, _) in enumerate(cases, 1):
                lines.append(f"{file}.py::TestOpsCPU::{name} {state} [0.2500s] [{100 * number // PER_FILE:3}%]")
            failed = [(name, error) for name, state, error in cases if state == "FAILED"]
            lines += [" FAILURES ".center(80, "=")] * bool(failed)
            for name, error in failed:
                lines += [f" TestOpsCPU.{name} ".center(100, "_"), _trace(error)]
            counts = [(_count(cases, state), state.lower()) for state in ("FAILED", "PASSED", "SKIPPED")]
            summary = ", ".join(f"{count} {word}" for count, word in counts if count)
            lines += [f" {summary} in 55.00s ".center(80, "="), *[f"{file} 1/1 failed!"] * bool(failed), ""]
            log.write("\n".join(lines))
    return path


def compile_log(path, commands):
    flags = "-O2 -fPIC -Wall -Werror=return-type -Wno-error=deprecated " + " ".join(f"-I/b/inc{n}" for n in range(20))
    with open(path, "w") as log:
        for number in range(commands):
            log.write(f"[{number}/{commands}] g++ {flags} -o unit{number}.o -c /b/src/unit{number}.cpp\n")
        log.write("/b/src/last.cpp:3:5: error: 'uint8_t' was not declared in this scope\n")
        log.write("ninja: build stopped: subcommand failed.\n")
    return path
