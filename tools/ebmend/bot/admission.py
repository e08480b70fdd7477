"""From a request to the command and environment of its job, or to the reason why there will be none."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ebmend.bot.arguments import EB, SBATCH, AllowedOption, RequestRefusedError, quoted
from ebmend.bot.commands import BuildCommand
from ebmend.bot.configuration import Target
from ebmend.bot.job_files import REPORT_DIR
from ebmend.bot.scratch import scratch_home
from ebmend.bot.state import JobSubmission
from ebmend.eb.program import without_tokens
from ebmend.github.pulls import PullRef
from ebmend.pr_checkout import packing
from ebmend.workflows.pull_requests import PullRequestSelection

_EASYBLOCKS = "--include-easyblocks-from-pr"
_FROM_PR = "--from-pr"
_INSTALL_PATHS = {"": "", "-software": "/software", "-modules": "/modules"}
_NUMBERS = re.compile(r"[1-9][0-9]{0,8}(,[1-9][0-9]{0,8}){0,9}")
_RECIPE = re.compile(r"[A-Za-z0-9][\w.+-]{0,200}\.eb", re.ASCII)
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|XDG_(CACHE|CONFIG|DATA)_(HOME|DIRS)|PYTHONPATH|LD_LIBRARY_PATH"
    r"|EBMEND_\w+|EASYBUILD_\w+|EB_PYTHON|MODULEPATH|MODULESHOME|MODULES_\w+|LMOD_\w+|SLURM_CONF"
    r"|GITHUB_API_URL|GIT_CONFIG_(GLOBAL|NOSYSTEM)|SSL_CERT_(FILE|DIR)|(?i:(https?|no)_proxy)"
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_PASS$|_KEY$|HEADER")
_LOGIN_IN_URL = re.compile(r"(^|://)[^/@\s]*:[^/@\s]*@|://[^/@\s]+@")


class AdmittedBuild(NamedTuple):
    """A build command whose options the target allows, with the target's defaults filled in."""

    cores: int | None
    seconds: int
    eb_options: tuple[str, ...]
    """The target's fixed ones, then the request's."""
    recipes: tuple[str, ...]
    sbatch_options: tuple[str, ...]
    """Without the cores and the time limit, which the runner sets."""
    wrapper: tuple[str, ...]
    environment: Mapping[str, str]
    """What the target and the request add."""
    easyblocks_from_pr: tuple[str, ...] = ()
    other_pulls: tuple[str, ...] = ()
    """The numbers of further pull requests with recipes."""
    in_scratch: bool = False


def admit(build: BuildCommand, target: Target) -> AdmittedBuild:
    """Hold a build command to what the target allows, or raise `RequestRefusedError`. The caller checks the commit."""
    if build.problem:
        raise RequestRefusedError(build.problem)
    if build.commit is not None and not re.fullmatch(r"[0-9a-f]{7,40}", build.commit):
        raise RequestRefusedError(f"COMMIT must be 7 to 40 hexadecimal digits, not {quoted(build.commit)}.")
    for_eb = EB.parse(build.eb_args or "", target.allowed_eb_args)
    for_sbatch = SBATCH.parse(build.slurm_args or "", target.allowed_sbatch_args)
    if stray := _values(for_sbatch, ""):
        raise RequestRefusedError(f"{quoted(stray[0])} in SLURM_ARGS is not an option.")
    if stray := [word for word in _values(for_eb, "") if not _RECIPE.fullmatch(word)]:
        raise RequestRefusedError(
            f"{quoted(stray[0])} in EB_ARGS is neither an allowed option nor a recipe's file name."
        )
    for option in (_EASYBLOCKS, _FROM_PR):
        if stray := [word for word in _values(for_eb, option) if not _NUMBERS.fullmatch(word)]:
            raise RequestRefusedError(f"`{option}` takes up to ten numbers of pull requests, not {quoted(stray[0])}.")
    wants_scratch = bool(_values(for_eb, "--installpath"))
    if wants_scratch and not target.scratch_dir:
        raise RequestRefusedError("This target has no scratch install paths, so it does not allow `--installpath`.")

    asked = [] if build.cores is None else [build.cores]
    cores = _cores([*asked, *_values(for_sbatch, "--cpus-per-task")], target)
    parallel = _cores(_values(for_eb, "--parallel"), target)
    cores = cores or max(parallel or 0, target.cores or 0) or None
    if cores and parallel and parallel > cores:
        raise RequestRefusedError(f"`--parallel={parallel}` is more than the {cores} cores that were asked for.")
    eb_options = [
        *target.eb_args,
        *(str(item) for item in for_eb if item.name not in ("", _EASYBLOCKS, _FROM_PR, *EB.capped)),
    ]
    if cores:
        eb_options.append(f"--parallel={parallel or cores}")

    wrapper, environment = target.wrapper, dict(target.environment)
    if build.container is not None:
        wrapper += target.containers[_known(build.container, target.containers, "container")]
    if build.eb_branch is not None:
        environment["EBMEND_EB"] = target.eb_branches[_known(build.eb_branch, target.eb_branches, "EB_BRANCH")]
    return AdmittedBuild(
        cores=cores,
        seconds=_time_limit(_values(for_sbatch, "--time"), target),
        eb_options=tuple(eb_options),
        recipes=tuple(dict.fromkeys(_values(for_eb, ""))),
        sbatch_options=(*target.sbatch_args, *(str(item) for item in for_sbatch if item.name not in SBATCH.capped)),
        wrapper=wrapper,
        environment=environment,
        easyblocks_from_pr=tuple(_values(for_eb, _EASYBLOCKS)),
        other_pulls=tuple(number for numbers in _values(for_eb, _FROM_PR) for number in numbers.split(",")),
        in_scratch=wants_scratch or target.always_scratch,
    )


def pulls_for(admitted: AdmittedBuild, ref: PullRef, head_sha: str) -> PullRequestSelection:
    """Name the pull requests of a job. On one of easybuild-easyblocks, `--from-pr` means easybuild-easyconfigs."""
    recipes_repo = re.sub(r"/easybuild-easyblocks$", "/easybuild-easyconfigs", ref.repo, flags=re.I)
    others = [f"{recipes_repo}#{number}" for number in admitted.other_pulls]
    return PullRequestSelection([f"{ref.number}@{head_sha}", *others], ref.repo, admitted.easyblocks_from_pr)


def submission_for(build: BuildCommand, target: Target, ref: PullRef, head_sha: str, folder: Path) -> JobSubmission:
    """Make the job for a build command, to run in `folder`, or raise `RequestRefusedError`."""
    admitted, report_dir = admit(build, target), folder / REPORT_DIR
    home, pulls = scratch_home(target, ref.repo), pulls_for(admitted, ref, head_sha)
    scratch = str(home / f"pr{ref.number}") if home and admitted.in_scratch else None
    places = {
        "{installpath}": scratch or target.prefix,
        "{report_dir}": report_dir,
        "{job_dir}": folder,
        "{prefix}": target.prefix,
    }
    wrapper = [re.sub(r"\{\w+\}", lambda key: str(places.get(key[0], key[0])), word) for word in admitted.wrapper]
    naming = [_FROM_PR, ",".join(pulls.recipes), "--repo", ref.repo]
    naming += [f"{_EASYBLOCKS}={numbers}" for numbers in admitted.easyblocks_from_pr]
    command = [*wrapper, *target.ebmend, "build", "--report-dir", str(report_dir), *naming]
    command += ["--fetched", str(folder / packing.FILE_NAME), "--prefix", str(target.prefix)]
    for flag, folders in (("--sourcepath", target.sourcepath), ("--robot-paths", target.robot_paths)):
        if folders:
            command += [flag, os.pathsep.join(map(str, folders))]
    command += [*["--offline"] * target.offline, *admitted.recipes, "--", *admitted.eb_options]
    if scratch:  # the two parts may have settings of their own
        command += [f"--installpath{part}={scratch}{inner}" for part, inner in _INSTALL_PATHS.items()]
    options, environment = list(admitted.sbatch_options), dict(admitted.environment)
    return JobSubmission(
        command,
        admitted.cores,
        admitted.seconds,
        options,
        environment,
        scratch=scratch,
        asked=build,
    )


def job_environment(submission: JobSubmission, target: Target, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the job's whole environment. Pass the bot's own with its token in, so that copies of it are recognised."""
    inherited = {
        name: value
        for name, value in without_tokens(environ).items()
        if name in target.pass_environment
        or (_INHERITED.fullmatch(name) and not _SECRET_NAME.search(name) and not _LOGIN_IN_URL.search(value))
    }
    environment = {**inherited, **submission.environment}
    if submission.scratch:  # what the prefix has installed need not be built again
        folders = (str(target.prefix / "modules/all"), environment.get("MODULEPATH"))
        environment["MODULEPATH"] = os.pathsep.join(filter(None, folders))
    return environment


def _values(options: list[AllowedOption], name: str) -> list[str]:
    return [option.value or "" for option in options if option.name == name]


def _known(name: str, names: Mapping[str, object], what: str) -> str:
    for known in names:
        if known.lower() == name.lower():
            return known
    choices = ", ".join(map(quoted, names)) or "none"
    raise RequestRefusedError(f"This target has no {what} {quoted(name)}. It has {choices}.")


def _cores(texts: list[str], target: Target) -> int | None:
    for text in texts:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not 1 <= int(text) <= target.max_cores:
            raise RequestRefusedError(
                f"The core count (CORE_CNT) must be from 1 to {target.max_cores}, not {quoted(text)}."
            )
    if len(set(map(int, texts))) > 1:
        raise RequestRefusedError("The request names different core counts. Use CORE_CNT alone.")
    return int(texts[0]) if texts else None


def _time_limit(texts: list[str], target: Target) -> int:
    """Read as sbatch does: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. To sbatch, 0 is no limit."""
    seconds = target.seconds
    for text in texts:
        if not (found := re.fullmatch(r"(?:([0-9]{1,6})-)?([0-9]{1,9}(?::[0-9]{1,6}){0,2})", text)):
            raise RequestRefusedError(f"`--time` must be MINUTES, HOURS:MM:SS or DAYS-HOURS, not {quoted(text)}.")
        parts = [int(part) for part in found[2].split(":")]
        units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
        seconds = int(found[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
        if not 0 < seconds <= target.max_seconds:
            most = target.max_seconds
            limit = f"{most // 3600}:{most // 60 % 60:02}:{most % 60:02}"
            raise RequestRefusedError(f"`--time` must be above 0 and at most {limit}, not {quoted(text)}.")
    return seconds
