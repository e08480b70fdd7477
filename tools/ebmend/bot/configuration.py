"""The bot's TOML file, checked and turned into frozen values."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ebmend import fs, toml
from ebmend.bot import arguments
from ebmend.bot.config_errors import schema_errors
from ebmend.config import seconds_in
from ebmend.eb.program import without_tokens
from ebmend.errors import EbmendError

SCHEMA = Path(__file__).with_name("configuration.schema.json")

_DAY = 86400
_SEE = "docs/how-to/set-up-the-bot.md lists the settings, and `ebmend bot init FILE` writes an example"


@dataclass(frozen=True, slots=True)
class Target:
    """A cluster or machine that the bot builds on, with its limits and options."""

    name: str
    runner: Literal["local", "slurm"]
    prefix: Path
    max_jobs: int = 4
    cores: int | None = None
    """For a request that names none. None leaves it to eb and Slurm."""
    max_cores: int = 16
    seconds: int = _DAY
    max_seconds: int = _DAY
    eb_args: tuple[str, ...] = ("--robot", "--rebuild")
    sbatch_args: tuple[str, ...] = ()
    allowed_eb_args: tuple[str, ...] = arguments.SAFE_FOR_EB
    allowed_sbatch_args: tuple[str, ...] = ()
    wrapper: tuple[str, ...] = ()
    containers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    eb_branches: Mapping[str, str] = field(default_factory=dict)
    environment: Mapping[str, str] = field(default_factory=dict)
    pass_environment: tuple[str, ...] = ()
    sourcepath: tuple[Path, ...] = ()
    robot_paths: tuple[Path, ...] = ()
    offline: bool = False
    scratch_dir: Path | None = None
    """Where each pull request can get an install path of its own."""
    always_scratch: bool = False
    scratch_days: float = 7
    ebmend: tuple[str, ...] = (sys.executable, "-P", "-m", "ebmend")
    """How a job starts ebmend, inside any wrapper."""


@dataclass(frozen=True, slots=True)
class BotConfiguration:
    """The settings of one bot, which serves one repository."""

    repo: str
    state_dir: Path
    allowed_users: Mapping[str, int]
    """Login to numeric id. The id decides."""
    targets: Mapping[str, Target]
    account: str | None = None
    """The name that is mentioned. None means the token's own login."""
    poll_seconds: float = 60
    keep_days: float = 30
    max_jobs_per_user: int = 4
    max_waiting_per_user: int = 100
    other_targets: tuple[str, ...] | None = None
    """Those of the other bots on the account. None means that any unknown name may be one."""


def load_configuration(path: Path) -> BotConfiguration:
    """Read and check the file. Paths in it are relative to its folder."""
    document = _read(path)
    if problems := schema_errors(document, json.loads(SCHEMA.read_bytes())) or _contradictions(document):
        raise EbmendError("\n".join(f"{path}: {problem}" for problem in problems), _SEE)
    base, document = Path(os.path.abspath(path)).parent, _for_the_system(document)
    configuration = BotConfiguration(
        **{
            **_frozen(document),
            "state_dir": _path(base, document["state_dir"]),
            "targets": {name: _target(name, table, base) for name, table in document["targets"].items()},
        }
    )
    for target in configuration.targets.values():
        for folder in (*target.sourcepath, *target.robot_paths):
            if os.pathsep in str(folder):
                hint = "write several folders as a list; eb cannot use one with a colon in its path"
                raise EbmendError(f"{path}: targets.{target.name}: {folder} has a colon", hint)
    return configuration


def _for_the_system(value: Any) -> Any:
    """The file's text names the same bytes in every locale. Cron's may be ASCII."""
    if isinstance(value, dict):
        return {key: _for_the_system(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_for_the_system, value)]
    return os.fsdecode(value.encode()) if isinstance(value, str) else value


def _read(path: Path) -> dict[str, Any]:
    if not os.path.lexists(path):
        raise EbmendError(f"{path} does not exist", f"`ebmend bot init {path}` writes one")
    data = fs.read_bounded(path, fs.MIB, "configuration file")
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
        return toml.parse(text, path)
    except UnicodeDecodeError as error:
        raise EbmendError(f"{path} is not UTF-8 text", "save it as UTF-8") from error
    except ValueError as error:
        odd = re.search("[\xa0\u201c\u201d]", text)
        hint = f"replace U+{ord(odd[0]):04X} with a plain space or quote" if odd else "put text in double quotes"
        raise EbmendError(f"{path} is not valid TOML: {error}", f"{hint}; {_SEE}") from error


def _contradictions(document: Mapping[str, Any]) -> list[str]:
    """What a schema cannot say."""
    problems = _case_twins("targets", [*document["targets"], *document.get("other_targets", ())])
    for name, table in document["targets"].items():
        found = [*_case_twins("containers", list(table.get("containers", ())))]
        found += _case_twins("eb_branches", list(table.get("eb_branches", ())))
        for key, measure in (("cores", int), ("time_limit", _seconds)):
            if key in table and f"max_{key}" in table and measure(table[key]) > measure(table[f"max_{key}"]):
                found.append(f"{key} is above max_{key}")
        for key in ("sbatch_args", "allowed_sbatch_args"):
            if table.get(key) and table.get("runner") != "slurm":
                found.append(f'{key} needs runner = "slurm"')
        if "scratch_dir" not in table:
            found += [f"{key} needs scratch_dir" for key in ("always_scratch", "scratch_days") if key in table]
        for key, program in (("eb_args", arguments.EB), ("sbatch_args", arguments.SBATCH)):
            for prefix, judge in (("", program.fault_in_fixed), ("allowed_", program.fault_in_allowed)):
                entries = table.get(prefix + key, ())
                found += [f"{prefix}{key}: {entry} {fault}" for entry in entries if (fault := judge(entry))]
        variables = {**dict.fromkeys(table.get("pass_environment", ()), ""), **table.get("environment", {})}
        for token in sorted(variables.keys() - without_tokens(variables).keys()):
            found.append(f"{token} would hand a GitHub token to recipes; take it out")
        problems += [f"targets.{name}: {problem}" for problem in found]
    return problems


def _case_twins(where: str, names: list[str]) -> list[str]:
    lower = [name.lower() for name in names]
    twins = sorted({name for name in lower if lower.count(name) > 1})
    return [f"{where} has {name} twice; requests ignore letter case" for name in twins]


def _target(name: str, table: Mapping[str, Any], base: Path) -> Target:
    values = {"runner": "local", **_frozen(table), "name": name, "prefix": _path(base, table["prefix"])}
    limit, largest = (_seconds(values.pop(key, "0s")) for key in ("time_limit", "max_time_limit"))
    values["seconds"] = limit or min(_DAY, largest or _DAY)
    values["max_seconds"] = largest or values["seconds"]
    values.setdefault("max_cores", max(16, values.get("cores", 0)))
    for key in ("sourcepath", "robot_paths"):
        folders = values.get(key, ())
        values[key] = tuple(_path(base, folder) for folder in ([folders] if isinstance(folders, str) else folders))
    if "scratch_dir" in values:
        values["scratch_dir"] = _path(base, values["scratch_dir"])
    for key in ("wrapper", "ebmend"):
        if values.get(key):
            values[key] = _command(base, values[key])
    values["containers"] = {key: _command(base, words) for key, words in table.get("containers", {}).items()}
    values["eb_branches"] = {key: _command(base, [eb])[0] for key, eb in table.get("eb_branches", {}).items()}
    return Target(**values)


def _frozen(table: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in table.items()}


def _path(base: Path, text: str) -> Path:
    return Path(os.path.normpath(base / os.path.expanduser(text)))


def _command(base: Path, words: list[str]) -> tuple[str, ...]:
    """A program with a slash in its name is a path, and others are looked for on PATH."""
    return (str(_path(base, words[0])) if "/" in words[0] else words[0], *words[1:])


def _seconds(text: str) -> int:
    return int(seconds_in(text) or 0)  # the schema has checked its form
