"""`jobs.json`: a build that is spread over jobs. It is written before the first of them is submitted."""

import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ebmend import fs
from ebmend.builds.shards import Sharding
from ebmend.errors import EbmendError, require_known_format
from ebmend.report.codec import from_json, to_json
from ebmend.report.model import BuildRequest, Host, PullRequestRecord

FORMAT_VERSION = 1
FILE_NAME = "jobs.json"
MOST_JOBS = 5000
"""Half of what Slurm holds by default, for all of its users together."""


def _object(**properties: object) -> dict[str, object]:
    return {"type": "object", "required": list(properties), "properties": properties}


_TEXT, _MAYBE, _FLAG = {"type": "string"}, {"type": ["string", "null"]}, {"type": "boolean"}
_TEXTS = {"type": "array", "items": _TEXT}
_NAME = {"type": "string", "pattern": r"^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,199}(?!\n)$"}
_FIELDS = {
    **dict.fromkeys(("runner", "started", "command", "directory"), _TEXT),
    **dict.fromkeys(("options", "easyblocks", "staged"), _TEXTS),
    **dict.fromkeys(("prefix", "sourcepath", "robot_paths", "upload_repo"), _MAYBE),
    **dict.fromkeys(("offline", "public_gist"), _FLAG),
    "stall_after": {"type": "number"},
    "host": {"type": "object"},
    "pull_requests": {"type": "array", "items": _object(number={}, head_sha=_TEXT, base_sha=_TEXT, folder=_TEXT)},
    "jobs": {"type": "array", "minItems": 1, "items": _object(name=_NAME, recipe=_TEXT, needs=_TEXTS)},
}


@dataclass(frozen=True, slots=True)
class PlannedResumption:
    """The kept build that a job goes on with. Its report may have been set aside by the time the job starts."""

    kept_build: str
    recipe: str
    node: str
    report_dir: str
    open_files: tuple[str, ...] | None


@dataclass(frozen=True, slots=True)
class PlannedJob:
    """The job that builds one recipe."""

    name: str
    recipe: str
    needs: tuple[str, ...]
    """The names of the jobs whose recipes must have been built."""
    resumes: PlannedResumption | None = None


@dataclass(frozen=True, slots=True)
class JobPlan:
    """What the jobs of a build request need to know, as does the process that gathers their reports."""

    runner: str
    started: str
    command: str
    directory: str
    host: Host
    """The submitter's. The report names it only if no job tells of its own."""
    jobs: tuple[PlannedJob, ...]
    options: tuple[str, ...]
    stall_after: float
    pull_requests: tuple[PullRequestRecord, ...]
    easyblocks: tuple[str, ...]
    staged: tuple[str, ...]
    offline: bool
    prefix: str | None
    sourcepath: str | None
    robot_paths: str | None
    upload_repo: str | None = None
    """Set if the report is to be uploaded."""
    public_gist: bool = False
    keep_build: bool = False
    sharding: Sharding | None = None
    request: BuildRequest | None = None
    """As the report is to have it. None in the plans of the first release."""


def job_folder(folder: Path, name: str) -> Path:
    """Where a job's records, its log and its own report are."""
    return folder / "jobs" / name


def lock_of(folder: Path) -> Path:
    """The lock that is held by whoever submits or gathers the jobs."""
    return folder / "jobs/lock"


def save_plan(folder: Path, plan: JobPlan) -> None:
    """Write `jobs.json`, which only the user can read."""
    with fs.transaction() as changes:
        text = json.dumps({"format_version": FORMAT_VERSION, **to_json(plan)}, indent=1) + "\n"
        changes.write(folder / FILE_NAME, text.encode(), mode=0o600)  # eb's options are in it unmasked


def load_plan(folder: Path) -> JobPlan:
    """Read and validate the `jobs.json` of a report folder."""
    import jsonschema

    file, hint = folder / FILE_NAME, "name the report folder of `ebmend build --runner slurm`"
    if not file.exists():
        raise EbmendError(f"{folder} has no {FILE_NAME}" if folder.exists() else f"{folder} does not exist", hint)
    try:
        found = json.loads(fs.read_bounded(file, 64 * fs.MIB, "list of jobs"))
        version = found.get("format_version") if isinstance(found, dict) else None
        if isinstance(version, int):
            require_known_format(file, version, FORMAT_VERSION)
        if isinstance(found, dict) and isinstance(found.get("jobs"), list) and len(found["jobs"]) > MOST_JOBS:
            raise ValueError(f"it has more than {MOST_JOBS:,}")
        schema = _object(format_version={"const": FORMAT_VERSION}, **_FIELDS)
        for error in jsonschema.Draft202012Validator(schema).iter_errors(found):
            raise ValueError(f"at {error.json_path}, {error.message}")
        if not datetime.fromisoformat(found["started"]).tzinfo:
            raise ValueError("its start has no time zone")
        plan = from_json(JobPlan, found)
        earlier: set[str] = set()
        for job in plan.jobs:
            if job.name in earlier:
                raise ValueError(f"{job.name} is there twice")
            if not earlier.issuperset(job.needs):
                raise ValueError(f"{job.name} needs a job that does not come before it")
            earlier.add(job.name)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise EbmendError(f"{file} is not a list of jobs: {str(error)[:300]}", hint) from error
    return plan
