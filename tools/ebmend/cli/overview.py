"""The commands, and the text of `ebmend --help`. This imports nothing, so that the text comes at once."""

VERBS = {
    "show": ("show", "Print what recipes say: version, toolchain, sources and patches."),
    "diff": ("diff", "Say how a recipe differs from the one it was made from."),
    "provides": ("provides", "Say which recipe has a program, header, library or module."),
    "lint": ("lint", "Find faults in recipes and patches, and fix the safe ones."),
    "check": ("check", "Try every patch of a recipe on its sources."),
    "patch": ("patch", "Work with patches."),
    "series": ("series", "Edit a recipe's patches as git commits."),
    "port": ("port", "Move recipes and their patches to a new version or toolchain."),
    "build": ("build", "Install recipes with eb, and write a test report."),
    "retest": ("retest", "Run a kept build's failed tests again, or try a patch on them."),
    "kept": ("kept", "List and remove the builds that are kept."),
    "triage": ("triage", "Say why a build or a test run failed."),
    "report": ("report", "Work with the reports of builds."),
    "pr": ("pr", "Open and update pull requests, and read their test reports."),
    "history": ("history", "Keep results, and find what is flaky or depends on the host."),
    "mend": ("mend", "Propose patches and edits for a failed build, and build again."),
    "bot": ("bot", "Build pull requests when a reviewer asks for it in a comment."),
    "doctor": ("doctor", "Say what this machine has, and how to get what it lacks."),
    "schema": ("schema", "Print the JSON Schema of recipes, reports or the bot's settings."),
    "completion": ("completion", "Print a completion script for bash, zsh or fish."),
}

_TEXT = """\
Usage: ebmend [OPTIONS] COMMAND [ARGS]...

  A recipe and patch manager for EasyBuild.

  Exit codes: 0 all is well, 1 what was examined has a problem, 2 the job could
  not be done, 130 interrupted.

  Examples:
    ebmend doctor
    ebmend check PyTorch-2.6.0-foss-2024a.eb
    ebmend build --help

Options:
  --version   Show the version and exit.
  -h, --help  Show this message and exit.

Commands:
"""
OVERVIEW = _TEXT + "\n".join(f"  {name:<12}{summary}" for name, (_, summary) in VERBS.items())
