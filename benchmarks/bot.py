"""Does the bot lose or double a request when GitHub is unreliable?

    python benchmarks/bot.py [--requests 500] [--pulls 100] [--failing 0.1] [--seed 1]

GitHub is the tests' fake, and a job is a shell script on the local runner. Lint and fetching are left out. Each round
starts from the state on the disk, as `bot run --once` does, and the client does not pause between its retries.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import github_openapi
from support.bot import ASK, REPO, Site, acknowledgements_on, reports_on
from support.github import FAULTS, serving_github

_BATCH = 50


def measure(github, folder, options):
    chance, faults = random.Random(options.seed), Counter()

    def fault_for(request):
        fault = chance.choice(FAULTS) if chance.random() < options.failing else ""
        faults[fault] += 1
        return fault

    repo = github.add_repo(REPO)
    pulls = [repo.add_pull({f"{number}.eb": ""}) for number in range(options.pulls)]
    site = Site(github, folder)
    site.configure({"max_jobs_per_user": _BATCH, "max_waiting_per_user": options.requests}, max_jobs=_BATCH)
    site.round()
    github.requests.clear()
    github.remaining, github._fault_for = sys.maxsize, fault_for
    asked, rounds, started, is_busy = [], 0, time.monotonic(), True
    while is_busy or len(asked) < options.requests:
        for number in range(len(asked), min(options.requests, len(asked) + _BATCH)):
            pull = pulls[number % len(pulls)]
            asked.append((pull, pull.add_comment("reviewer", ASK)))
        with site.bot() as bot:
            failure, state = bot.round(), bot.state
            due = state.run("SELECT 1 FROM outbox WHERE state = 'due'")
            is_busy = failure or due or state.unfinished() or any(state.unhandled())
        rounds += 1
        time.sleep(0.2)

    lost = doubled = 0
    starts, gists = site.starts, [gist.description for gist in github.gists]
    for pull, comment in asked:
        name = f"ebmend-{pull.number}-{comment.id}-"
        places = starts, gists, acknowledgements_on(pull), reports_on(pull)
        counts = [sum(name in text for text in place) for place in places]
        lost, doubled = lost + (min(counts) == 0), doubled + (max(counts) > 1)
    calls = len(github.requests)
    print(f"{len(asked)} requests, {len(pulls)} pull requests, {rounds} rounds, {time.monotonic() - started:.0f} s")
    print(f"API calls: {calls}, of which {calls - faults['']} were made to fail")
    print(f"lost: {lost}\ndoubled: {doubled}")
    print(f"API calls per request: {calls / len(asked):.2f} ({len(github.writes) / len(asked):.2f} writes)")
    return int(bool(lost or doubled))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"requests": 500, "pulls": 100, "failing": 0.1, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(github_openapi, "mismatches", lambda *_: [])  # slow, and the tests do it
        with serving_github(Path(folder, "github"), patch) as github:
            return measure(github, Path(folder, "site"), options)


if __name__ == "__main__":
    sys.exit(main())
