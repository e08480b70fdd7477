"""A bot on the fake GitHub, whose target runs a shell script in place of ebmend."""

import contextlib
import json
import time

from ebmend.bot.configuration import load_configuration
from ebmend.bot.engine import open_bot
from ebmend.bot.subprocesses import BotSubprocesses, LintSummary
from support.recipes import HEAD, write
from support.runs import sample_report

REPO = "owner/recipes"
ASK = "@maintainer please test @ cluster"
RECIPE = "easybuild/easyconfigs/d/demo/demo-1.0.eb"
SOUND = HEAD.format(name="demo", version="1.0", easyblock="Bundle")

# Its arguments are those of `ebmend build`: $3 is the report's folder, and $5 NUMBER@COMMIT.
JOB = """\
here=$(dirname "$0")
echo "$3" >> "$here/starts"
echo "building $5"
while [ -e "$here/hold" ]; do sleep 0.05; done
mkdir -p "$3"
sed "s/987654321/${5%@*}/g; s/HEAD_SHA/${5#*@}/g" "$here/report.json" > "$3/report.json"
exit 1
"""


def report_for(repo, number, head):
    """Of a build that failed."""
    pull = {"number": number, "head_sha": head, "base_sha": "0" * 40}
    return sample_report() | {
        "pull_request": pull,
        "pull_requests": [pull | {"repo": repo, "url": "", "tree": "merge"}],
    }


def reports_on(pull):
    return [body for body in pull.bodies if body.startswith("Test report by @")]


def acknowledgements_on(pull):
    return [body for body in pull.bodies if "<!-- ebmend:bot-job " in body]


def replies_on(pull):
    return [body for body in pull.bodies if "<!-- ebmend:bot-reply " in body]


def write_configuration(folder, github, settings=None, **target):
    users = ", ".join(f"{login} = {github.add_user(login).id}" for login in ("reviewer", "second"))
    lines = [f'repo = "{REPO}"', 'state_dir = "state"', f"allowed_users = {{ {users} }}"]
    lines += [f"{name} = {json.dumps(value)}" for name, value in (settings or {}).items()]
    lines += ["[targets.cluster]"]
    target = {"runner": "local", "prefix": "software"} | target
    lines += [f"{name} = {json.dumps(value, default=str)}" for name, value in target.items()]
    return write(folder / "bot.toml", "\n".join(lines) + "\n")


class NoSubprocesses(BotSubprocesses):
    def lint(self, pull):
        return LintSummary()

    def pack(self, selection, file, recipes=None):
        pass


class Site:
    """Each round opens the state anew, as `bot run --once` does. Lint finds nothing, and nothing is fetched."""

    def __init__(self, github, folder):
        self.github, self.folder, self.subprocesses = github, folder, NoSubprocesses()
        self.script = write(folder / "job.sh", JOB)
        write(folder / "report.json", json.dumps(report_for(REPO, 987654321, "HEAD_SHA")))
        self.configure()

    def configure(self, settings=None, **target):
        self.config = write_configuration(self.folder, self.github, settings, ebmend=["sh", self.script], **target)

    @contextlib.contextmanager
    def bot(self):
        with open_bot(load_configuration(self.config), self.github.client()) as bot:
            yield bot._replace(subprocesses=self.subprocesses)

    def round(self):
        """The requests, after it."""
        with self.bot() as bot:
            bot.round()
            return bot.state.requests()

    def settle(self):
        """Run rounds until every request has finished. The limit only keeps a broken test from hanging."""
        deadline = time.monotonic() + 120
        while any(request.state != "finished" for request in self.round()):
            assert time.monotonic() < deadline, "a request never finished"
            time.sleep(0.05)
        return self.round()

    @contextlib.contextmanager
    def holding(self):
        """Jobs do not end during the block."""
        hold = write(self.folder / "hold", "")
        try:
            yield
        finally:
            hold.unlink()

    @property
    def starts(self):
        path = self.folder / "starts"
        return path.read_text().splitlines() if path.exists() else []
