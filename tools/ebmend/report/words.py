"""Sentences that every view of a report shares."""

from collections import Counter
from typing import Any

from ebmend.builds.result import duration

STATUS = {
    "success": "SUCCESS",
    "tests-ignored": "TEST FAILURES IGNORED",
    "nothing-built": "NOTHING BUILT",
    "failed": "FAILED",
    "interrupted": "INTERRUPTED",
    "skipped": "SKIPPED",
}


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
    where = f" in the {build['failed_step']} step" if build["failed_step"] else ""
    return {
        "success": "built",
        "tests-ignored": "built, but its tests failed and that was ignored",
        "nothing-built": "nothing was built",
        "failed": f"failed{where}",
        "interrupted": f"interrupted{where}",
        "skipped": "skipped",
    }[build["status"]]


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
