"""Record many large runs, and time the commands that read them.

usage: python benchmarks/history.py [RESULTS] [--runs N] [--churn]

RESULTS is a folder of JUnit files; without it, 350,000 tests are made up. In each run, 200 other tests fail as well.
With --churn, every suite has another list of tests in every run, so that no list can be shared.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ebmend.history import store
from ebmend.history.baseline import find_news
from ebmend.history.database import history_file
from ebmend.history.model import Run
from ebmend.triage.results import Evidence, TestResults
from ebmend.triage.run import triage


def made_up(chance):
    results = TestResults()
    for suite in range(700):
        names = [f"TestOps{suite}::test_op{chance.randrange(999)}_{n}_cpu_float{8 << n % 4}" for n in range(500)]
        chance.shuffle(names)
        results.suite(f"test_{suite}.py::").add("passed", names[:350])
        results.suite(f"test_{suite}.py::").add("skipped", names[350:])
    return results


def varied(base, number, churn, chance):
    results = TestResults()
    for prefix, suite in base.suites.items():
        results.suite(prefix).absorb(suite)
        if churn:
            results.suite(prefix).add("passed", [f"Test::only_in_run_{number}"])
    for prefix in chance.choices(list(base.suites), k=200):
        name = chance.choice(sorted(base.suites[prefix].states()))
        trace = "".join(f'  File "ops.py", line {chance.randrange(3000)}, in wrapper\n' for _ in range(20))
        results.fail(prefix, name, "failed", Evidence("test", "AssertionError: not close", excerpt=trace))
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="?", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--churn", action="store_true")
    args, chance = parser.parse_args(), random.Random(1)
    base = triage([args.results]).results if args.results else made_up(chance)
    with tempfile.TemporaryDirectory() as folder:
        path, spent = history_file(Path(folder)), 0
        for number in range(args.runs):
            results = varied(base, number, args.churn, chance)
            started, totals = f"{2000 + number}-01-01T00:00:00+00:00", results.totals()
            run = Run(str(number), "big.eb", "same", f"node{number % 2}", started, "failed", {}, totals, ())
            start = time.process_time()
            store.record(path, run, results)
            spent += time.process_time() - start
        print(f"{args.runs} runs of {totals.tests:,} tests: {path.stat().st_size / 1e6:.1f} MB")
        print(f"recording one run: {spent / args.runs:.2f} s of CPU")
        start = time.process_time()
        with store.reading(path) as history:
            find_news(history, run, results)
        print(f"comparing with the last build: {time.process_time() - start:.2f} s of CPU")
        for verb in ("flaky", "hosts", "list"):
            command = [sys.executable, "-m", "ebmend", "history", verb]
            before, start = os.times(), time.perf_counter()
            done = subprocess.run(
                command, env=os.environ | {"EBMEND_DATA_DIR": folder}, capture_output=True, check=True
            )
            wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])
            print(f"history {verb}: {wall:.2f} s, {cpu:.2f} s of CPU  ({done.stdout.decode().splitlines()[0][:60]})")


if __name__ == "__main__":
    main()
