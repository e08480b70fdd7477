"""Sentences that every view of a report shares."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from ebmend.builds.result import duration
from ebmend.wording import counted

STATUS = {
    "success": "SUCCESS",
    "tests-ignored": "TEST FAILURES IGNORED",
    "nothing-built": "NOTHING BUILT",
    "failed": "FAILED",
    "interrupted": "INTERRUPTED",
    "skipped": "SKIPPED",
}


_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TELLING_FIRST = ("failed", "interrupted", "tests-ignored", "success", "skipped", "nothing-built")
_CHANGES = {
    "new_failures": "newly failing",
    "still_failing": "still failing",
    "fixed": "fixed",
    "now_skipped": "skipped that failed before",
    "not_run": "not run",
    "added": "added",
    "removed": "removed",
}


def printable(text: str) -> str:
    """Without what could steer a terminal or turn the text around, and without bytes that were not UTF-8."""
    return _UNPRINTABLE.sub("?", text)


def file_name(recipe: str) -> str:
    """A recipe's name as part of a file's, in any locale."""
    return re.sub(r"[^\w.+-]", "_", recipe.removesuffix(".eb"), flags=re.ASCII)[:100]


def word(text: str) -> str:
    """The name of a step or a kind, which in a stranger's report could be anything."""
    return re.sub(r"[^A-Za-z0-9-]", "-", text[:30])


def date(moment: str) -> str:
    return moment.replace("T", " ").replace("+00:00", " UTC")


def failures(build: dict[str, Any]) -> int:
    """A summary line may count failures that no other line names."""
    totals = build.get("totals") or {}
    return int(max(len(build.get("failed_tests", ())), totals.get("failed", 0) + totals.get("errors", 0)))


def telling_first(report: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    """The builds, each with its place in the report."""
    builds = enumerate(report["builds"])
    return sorted(builds, key=lambda pair: (_TELLING_FIRST.index(pair[1]["status"]), not pair[1]["causes"]))


def verdict(report: dict[str, Any]) -> str:
    if report["status"] == "success":
        if failed := sum(map(failures, report["builds"])):
            return f"SUCCESS, but {counted(failed, 'test')} failed"
        if lead(report):
            return "SUCCESS, but not a clean one"
    return STATUS[report["status"]]


def lead(report: dict[str, Any]) -> str | None:
    """The headline of the most telling cause."""
    return next((build["causes"][0]["headline"] for _, build in telling_first(report) if build["causes"]), None)


def tone(report: dict[str, Any]) -> str:
    return "good" if verdict(report) == "SUCCESS" else "bad" if report["status"] in _TELLING_FIRST[:2] else "warn"


def build_tone(build: dict[str, Any]) -> str:
    return tone({"status": build["status"], "builds": [build]})


def place(cause: dict[str, Any]) -> str:
    return ":".join(str(part) for part in (cause["path"], cause["path"] and cause["line"]) if part)


def is_explained(build: dict[str, Any]) -> bool:
    """If not, the causes only repeat eb's error, and the end of the output may say more."""
    return any(cause.get("excerpt") or cause["tests"] for cause in build["causes"])


def is_new(cause: dict[str, Any], build: dict[str, Any]) -> bool:
    comparison = build.get("comparison")
    return bool(comparison and cause["headline"] in comparison["new_causes"])


def totals(build: dict[str, Any]) -> str | None:
    count, comparison = build.get("totals"), build.get("comparison")
    if not count or not count["tests"]:
        return None
    deltas = comparison["deltas"] if comparison and comparison["base"]["tests"] else {}

    def part(name: str, noun: str | None = None) -> str:
        text = counted(count[name], noun) if noun else f"{count[name]:,} {name}"
        return f"{text} ({deltas[name]:+,})" if deltas.get(name) else text

    states = (("passed", None), ("failed", None), ("errors", "error"), ("flaky", None), ("skipped", None))
    parts = [part(name, noun) for name, noun in states if count[name] or deltas.get(name)]
    return f"{part('tests', 'test')}: {', '.join(parts)}"


def base(comparison: dict[str, Any], quoted: Callable[[str], str] = str) -> str:
    """What the last build was: `node1 at ..., failed in the test step; the recipe has changed since`."""
    last = comparison["base"]
    step = f" in the {word(last['failed_step'])} step" if last["failed_step"] else ""
    result = {"success": "succeeded", "tests-ignored": "had its test failures ignored"}.get(last["status"], "failed")
    content = {
        True: "; the recipe and its patches are the same",
        False: "; the recipe or a patch has changed since",
        None: "",
    }[last["same_content"]]
    untested = " and ran no tests" if not last["tests"] and comparison["counts"].get("added") else ""
    return f"{quoted(last['host'])} at {quoted(date(last['started']))}, {result}{step}{untested}{content}"


def changes(comparison: dict[str, Any]) -> list[tuple[str, list[str], int]]:
    """A label, tests and their full number, for each way in which tests differ from the last build."""
    return [
        (label, comparison[name], comparison["counts"].get(name, len(comparison[name])))
        for name, label in _CHANGES.items()
        if comparison.get(name) and (name != "added" or comparison["base"]["tests"])
    ]


def news(build: dict[str, Any]) -> str:
    comparison = build["comparison"]
    parts = [f"{count:,} {label}" for label, _, count in changes(comparison)]
    if new := len(comparison["new_causes"]):
        parts.insert(0, counted(new, "new cause"))
    is_mended = comparison["base"]["status"] == "failed" and build["status"] == "success"
    return ", ".join(parts) or ("it builds now" if is_mended else "nothing is new")


def weakened(build: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Each test that a patch skips or loosens, with the effect and the patch."""
    return [
        (item["test"], item["effect"], patch["name"])
        for patch in build["patches"]
        for item in patch.get("weakened_tests", ())
    ]


def weakened_title(build: dict[str, Any]) -> str:
    count = Counter(effect for _, effect, _ in weakened(build))
    verbs = (("skip", count["skipped"]), ("loosen", count["loosened"]))
    return "Patches " + " and ".join(f"{verb} {counted(number, 'test')}" for verb, number in verbs if number)


def notable_steps(build: dict[str, Any]) -> list[dict[str, Any]]:
    """eb has some twenty steps, and most take no time."""
    steps = build["steps"]
    least = min([1, *sorted((step["seconds"] for step in steps), reverse=True)[:5]])
    return [
        step
        for step in steps
        if step["seconds"] >= max(least, 0.01) or (step is steps[-1] and step["name"] == build["failed_step"])
    ]


def environment(report: dict[str, Any]) -> str:
    values = report["environment"]
    lines = [f"{name}={value}" for name, value in values.items() if value is not None]
    hidden = " ".join(name for name, value in values.items() if value is None)
    return "\n".join([*lines, "", "Also set, with values that are not shown:", hidden])


def tally(report: dict[str, Any]) -> str:
    count = Counter(build["status"] for build in report["builds"])
    labels = {
        "success": "built",
        "tests-ignored": "built with failing tests",
        "failed": "failed",
        "interrupted": "interrupted",
        "skipped": "skipped",
        "nothing-built": "not built",
    }
    parts = [f"{count[status]} {label}" for status, label in labels.items() if count[status]]
    return f"{', '.join(parts)} in {duration(report['seconds'])}"


def outcome(build: dict[str, Any]) -> str:
    where = f" in the {word(build['failed_step'])} step" if build["failed_step"] else ""
    failed = failures(build)
    return {
        "success": f"built, but {counted(failed, 'test')} failed" if failed else "built",
        "tests-ignored": "built, but its tests failed and that was ignored",
        "nothing-built": "nothing was built",
        "failed": f"failed{where}",
        "interrupted": f"interrupted{where}",
        "skipped": "skipped",
    }[build["status"]]


def pull_request(pull: dict[str, Any]) -> str:
    """`pull` is an item of `pull_requests`."""
    state = "" if pull.get("state", "open") == "open" else f" ({pull['state']})"
    return f"{pull['repo']}#{pull['number']}{state}: {tree(pull)}"


def tree(pull: dict[str, Any]) -> str:
    """Which commits were taken, and how."""
    head, base = f"head {pull['head_sha'][:12]}", f"{pull.get('base_ref', 'its target')} at {pull['base_sha'][:12]}"
    ways = {"merge": f"{head} merged into {base}", "head": f"{head} alone", "base": f"{base}, with {head}"}
    return ways[pull["tree"]] + (f", since {pull['reason']}" if pull.get("reason") else "")


def host_rows(host: dict[str, Any]) -> dict[str, str]:
    gpus = ", ".join(f"{count} x {name}" for name, count in Counter(host["gpus"]).items())
    return {
        "Host": host["name"],
        "OS": f"{host['os']} ({host['kernel']})",
        "CPU": f"{host['cpus']} x {host['cpu']} ({host['arch']}, {host['microarchitecture']})",
        "Memory": f"{host['memory_mb'] / 1024:.0f} GiB",
        "GPUs": f"{gpus}, driver {host['gpu_driver'] or 'unknown'}" if gpus else "none",
        "Python": host["python"],
        "EasyBuild": f"{host['easybuild']} with {host['modules_tool']}",
        "Build path": host["build_path"],
    }
