"""Finding the test runner in a shell command."""

import subprocess

import pytest

from ebmend.eb.inside.shell_line import find_invocation


@pytest.mark.parametrize(
    ("line", "runner", "alone"),
    [
        ("cd t && A='x y' pytest -k 'a && b' 2>&1 | tee log", "pytest", "cd t && A='x y' pytest -k 'a && b' MORE"),
        ("(cd t; /x/python3.12 -W error -m pytest) && rm x", "pytest", "(cd t; /x/python3.12 -W error -m pytest MORE)"),
        ("xvfb-run -a python -B -m unittest discover", "unittest", "xvfb-run -a python -B -m unittest discover MORE"),
        ('export P=$(pwd):$P && ctest -E "a|b" # slow', "ctest", 'export P=$(pwd):$P && ctest -E "a|b" MORE'),
        ("cd test && python run_test.py -x a b ", "pytorch", "cd test && python run_test.py -x a b MORE"),
        ("if true; then pytest; fi", "pytest", "if true; then pytest MORE; fi"),
    ],
)
def test_runner_gets_more_arguments_and_loses_what_follows(line, runner, alone):
    invocation = find_invocation(line, is_pytorch=True)
    assert (invocation.runner, invocation.alone().rewritten(arguments=["MORE"])) == (runner, alone)
    subprocess.run(["bash", "-n", "-c", invocation.alone().with_selection("/a b/c")], check=True)


@pytest.mark.parametrize(
    "line",
    [
        "make check",
        "pip install pytest",
        "echo 'pytest'",
        "pytest a && pytest b",
        "for d in a b; do pytest $d; done",
        "python run_test.py",
        "python -c 'import pytest'",
        "env PYTHONPATH=. pytest",
        "",
    ],
)
def test_line_without_exactly_one_known_runner_is_left_alone(line):
    assert find_invocation(line) is None


def test_selection_keeps_the_recipes_own_pythonpath():
    line = find_invocation("PYTHONPATH=own pytest").replaced(["printenv", "PYTHONPATH"], whole=True).with_selection("f")
    assert subprocess.check_output(["bash", "-c", line], text=True).endswith("/plugin:own\n")
