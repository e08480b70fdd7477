"""What the fake GitHub holds. `support.github` describes its use."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from datetime import datetime, timedelta


@dataclass
class User:
    login: str
    id: int
    token: str
    scopes: list = field(default_factory=lambda: ["public_repo", "gist"])
    kind: str = "classic"
    """Or `fine-grained`, `app-user` or `installation`, whose `scopes` stand for permissions and are not told."""


@dataclass
class Comment:
    id: int
    user: User | None
    body: str
    created_at: str
    updated_at: str


@dataclass
class Gist:
    id: str
    owner: User
    description: str
    public: bool
    files: dict
    url: str
    created_at: str
    updated_at: str


class Repo:
    def __init__(self, fake, name, branch, *, source=None, parent=None):
        self.fake, self.name, self.branch, self.parent = fake, name, branch, parent
        self.id, self.owner = fake.next_id(), fake.add_user(name.partition("/")[0])
        self.path = fake.root / f"{name}.git"
        self.private = False
        self.pushed_at = fake.now()
        self.numbered = {}
        self.path.mkdir(parents=True)
        if source:
            self.git("clone", "--quiet", "--bare", "--shared", "--template=", source, ".")
            self.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
        else:
            self.git("init", "--quiet", "--bare", "--template=", f"--initial-branch={branch}")
        with open(self.path / "config", "a") as config:
            config.write("[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n[gc]\nauto = 0\n")
            config.write("[user]\nname = maintainer\nemail = maintainer@example.org\n")
        fake.repos[name.lower()] = self

    def git(self, *arguments, input=b"", check=True):
        command = ["git", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.path, input=input, capture_output=True)
        assert done.returncode == 0 or not check, done.stderr + done.stdout
        return done.stdout.decode().strip()

    @property
    def clone_url(self):
        return f"{self.fake.url}/{self.name}.git" if self.fake.git_over_http else self.path.as_uri()

    @property
    def pulls(self):
        return [item for item in self.numbered.values() if isinstance(item, Pull)]

    @property
    def issues(self):
        return [item for item in self.numbered.values() if not isinstance(item, Pull)]

    def is_writable_by(self, user):
        return user is self.owner or (not self.parent and user.login == "maintainer")

    def sha(self, ref="HEAD"):
        """None if there is no such ref."""
        return self.git("rev-parse", "--quiet", "--verify", ref, check=False) or None

    def commit(self, files, branch=None, *, message="Change", parent=None):
        """Commit on top of `parent`, else of the branch, else of the default branch. A file that is None is deleted."""
        ref = f"refs/heads/{branch or self.branch}"
        parent = parent or self.sha(ref) or self.sha()

        def data(content):
            content = content.encode() if isinstance(content, str) else content
            return b"data %d\n%s\n" % (len(content), content)

        stream = f"commit {ref}\ncommitter maintainer <maintainer@example.org> now\n".encode() + data(message)
        stream += f"from {parent}\n".encode() if parent else b""
        for name, content in files.items():
            path = os.fsencode(name)
            stream += b"D %s\n" % path if content is None else b"M 644 inline %s\n%s" % (path, data(content))
        self.git("fast-import", "--quiet", "--force", "--date-format=now", input=stream)
        self.pushed_at = self.fake.now()
        return self.sha(ref)

    def fork(self, login):
        """The user's fork, made on first use."""
        name = f"{login}/{self.name.partition('/')[2]}"
        return self.fake.repos.get(name.lower()) or Repo(self.fake, name, self.branch, source=self.path, parent=self)

    def add_issue(self, title, body="", *, author="reviewer", labels=()):
        return Issue(self, self.fake.add_user(author), title, body, labels)

    def add_pull(self, files=None, *, author="reviewer", title="Change", base=None, number=None, head=None):
        """A pull request that changes `files` on top of the target branch, or whose head is the commit `head`."""
        fork, base, branch = self.fork(author), base or self.branch, f"change-{self.fake.next_id()}"
        if head:
            fork.git("update-ref", f"refs/heads/{branch}", head)
        else:
            fork.commit(files, branch, message=title, parent=self.sha(f"refs/heads/{base}"))
        return Pull(self, self.fake.add_user(author), title, "", fork, branch, base, number)


class Issue:
    kind = "issues"

    def __init__(self, repo, user, title, body, labels=(), number=None):
        self.repo, self.user, self.title, self.body, self.labels = repo, user, title, body, list(labels)
        self.id, self.number = repo.fake.next_id(), number or max(repo.numbered, default=0) + 1
        self.url = f"{repo.fake.url}/{repo.name}/{self.kind}/{self.number}"
        self.created_at = self.updated_at = repo.fake.now()
        self.state, self.state_reason, self.closed_at = "open", None, None
        self.comments = []
        repo.numbered[self.number] = self

    @property
    def bodies(self):
        return [comment.body for comment in self.comments]

    def add_comment(self, login, body, *, at=None):
        """`login` is None for an account that is gone. `at` is a time such as 2025-01-31T12:00:00Z."""
        fake = self.repo.fake
        at = at or fake.now()
        updated = (datetime.fromisoformat(at) + timedelta(seconds=fake.stamp_delay)).strftime("%Y-%m-%dT%H:%M:%SZ")
        self.comments.append(Comment(fake.next_id(), login and fake.add_user(login), body, at, updated))
        return self.comments[-1]

    def close(self):
        self.state, self.closed_at = "closed", self.repo.fake.now()


class Pull(Issue):
    kind = "pull"

    def __init__(self, repo, user, title, body, fork, branch, base, number=None):
        super().__init__(repo, user, title, body, number=number)
        self.fork, self.branch, self.base, self.head_owner = fork, branch, base, fork.owner
        self.base_sha = repo.sha(f"refs/heads/{base}")
        self.merged_at, self.draft, self._head_sha = None, False, None
        self.follow()

    def follow(self):
        """Move refs/pull/N/head to where the branch is. The API does so too, so a real push is noticed."""
        is_live = self.fork and self.state == "open"
        if is_live and (sha := self.fork.sha(f"refs/heads/{self.branch}")) not in (None, self._head_sha):
            self.repo.git("fetch", "--quiet", self.fork.path, f"+refs/heads/{self.branch}:refs/pull/{self.number}/head")
            self._head_sha = sha
        return self._head_sha

    head_sha = property(follow)

    def push(self, files, *, force=False):
        """`force` drops the earlier commits, and starts again from the target branch."""
        self.fork.commit(files, self.branch, parent=self.repo.sha(f"refs/heads/{self.base}") if force else None)
        return self.follow()

    def merge(self):
        repo, ref = self.repo, f"refs/heads/{self.base}"
        self.base_sha = repo.sha(ref)
        tree = repo.git("merge-tree", "--write-tree", ref, self.head_sha)
        repo.git("update-ref", ref, repo.git("commit-tree", tree, "-p", ref, "-p", self.head_sha, "-m", "Merge"))
        self.close()
        self.merged_at = self.closed_at

    def delete_fork(self):
        fork = self.repo.fake.repos.pop(self.fork.name.lower())
        for pull in self.repo.pulls:
            if pull.fork is fork:
                pull.fork = None
        shutil.rmtree(fork.path)
