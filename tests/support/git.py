"""Real git repositories."""

import subprocess


def git(folder, *args):
    identity = ["-c", "user.name=Test Maintainer", "-c", "user.email=maintainer@example.org"]
    return subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True, text=True).stdout


def commit_all(folder, message="Change"):
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", message)
