"""What a comment asks of the bot. Nothing here judges whether it may be done."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ebmend.bot.arguments import quoted
from ebmend.bot.comment_text import GAP, own_words
from ebmend.bot.configuration import BotConfiguration

MOST_COMMANDS = 50
LONGEST_COMMENT = 65_536
"""GitHub's own limit, in characters."""


@dataclass(frozen=True, slots=True)
class BuildCommand:
    """Asks for a build. The options are as typed, and None where absent."""

    target: str
    """Empty for a bare `bot: build`, until `commands_for` fills it in."""
    container: str | None = None
    cores: str | None = None
    eb_args: str | None = None
    slurm_args: str | None = None
    eb_branch: str | None = None
    commit: str | None = None
    """In lower case, and perhaps abbreviated."""
    problem: str | None = None
    """Why the options could not be read. `admit` refuses with it."""


@dataclass(frozen=True, slots=True)
class StatusCommand:
    """Asks for the requests on this pull request."""

    target: str | None = None


@dataclass(frozen=True, slots=True)
class CancelCommand:
    """Asks to cancel the unfinished requests on this pull request."""

    target: str | None = None


@dataclass(frozen=True, slots=True)
class HelpCommand:
    """Asks what the bot understands."""

    target: str | None = None


@dataclass(frozen=True, slots=True)
class MistypedCommand:
    """Something addressed to the bot that it does not understand."""

    hint: str
    """Markdown that mentions nobody, and is itself no request."""
    target: str | None = None


BotCommand = BuildCommand | StatusCommand | CancelCommand | HelpCommand | MistypedCommand

_FIELDS = {
    "CORE_CNT": "cores",
    "EB_ARGS": "eb_args",
    "SLURM_ARGS": "slurm_args",
    "EB_BRANCH": "eb_branch",
    "COMMIT": "commit",
}
_VERBS: dict[str, type[StatusCommand | CancelCommand | HelpCommand]] = {
    "status": StatusCommand,
    "cancel": CancelCommand,
    "help": HelpCommand,
}
_NAME = r"[A-Za-z0-9](?:[\w.+-]*\w)?"
_SETTING = (
    r"(?<![\w=-])(?P<key>(?:core|eb|slurm)_?[a-z]{1,12}|commit)[ \t]{0,3}=[ \t]{0,3}"
    r"""(?:"(?P<double>[^"\n]*)"(?=[\s.,;!)*]|$)|'(?P<single>[^'\n]*)'(?=[\s.,;!)*]|$)|(?P<bare>\S*))"""
)
_CONTAINER = r"(?:,? in container\b ?(?P<container>\S*))?"
_TEST = re.compile(rf"please,? test ?@ ?(?P<target>{_NAME})(?![\w/]){_CONTAINER}", re.I)
_BUILD = re.compile(
    rf"build(?: (?:@ ?|on |(?:target|instance|inst):)?(?!in container)(?P<target>{_NAME})(?![\w:/]))?{_CONTAINER}[.!]?",
    re.I,
)
_VERB = re.compile(
    rf"(?:please,? )?(?P<verb>status|cancel|help)"
    rf"(?:(?: ?@ ?| on | (?:target|instance|inst):)(?P<target>{_NAME})(?![\w/]).*|(?:,? please)? ?(?:[.,;!?*_].*)?)",
    re.I,
)
_UNDER_QUOTE = re.compile(r"^( {0,3}>.*\n)(?= {0,3}[^\s>])", re.M)
_TARGET_IN_TYPO = re.compile(rf"(?:@ ?|\b(?:target|instance|inst):)({_NAME})", re.I)


def parse_comment(body: str, account: str) -> list[BotCommand]:
    """The commands in order, for any bot on the account, and then at most one `MistypedCommand`.

    A setting belongs to the build before it. Those before the first build, and a lone COMMIT, belong to all.
    """
    if f"@{account}".lower() not in body.lower() and not re.search("bot ?:", body, re.I):
        return []
    if len(body) > LONGEST_COMMENT:  # a part of it could mean something else than the whole
        return [
            MistypedCommand(f"A comment of more than {LONGEST_COMMENT:,} characters is not read. Ask in a shorter one.")
        ]
    parted = _UNDER_QUOTE.sub("\\1\n", body)
    try:
        text, parted_text = own_words(body), None if parted == body else own_words(parted)
    except (ValueError, IndexError, RecursionError):  # anybody may write one, and it must not stop every round
        return [MistypedCommand("The Markdown of this comment could not be read. Ask in a plainer one.")]
    commands = _commands_in(text, account)
    if parted_text is not None and (meant := _commands_in(parted_text, account)) != commands:
        hint = "GitHub shows a line right under a quote as part of it. Ask again, with a blank line after the quote."
        return [MistypedCommand(hint, next((command.target for command in meant), None))]
    return commands


def _commands_in(text: str, account: str) -> list[BotCommand]:
    address = rf"(?<![\w/@\\])@{re.escape(account)}(?![\w/-])|^[ \t]{{0,8}}(?P<line>bot ?:)"
    marks = list(re.finditer(f"{_SETTING}|{address}", text, re.I | re.M))
    commands: list[tuple[BotCommand, list[re.Match[str]]]] = []
    shared: list[re.Match[str]] = []
    settings, typos = shared, []
    for mark, following in zip(marks, [*marks[1:], None], strict=False):
        if mark["key"]:
            settings.append(mark)
            continue
        rest = text[mark.end() : following.start() if following else None].lstrip(" \t,:*")
        said = " ".join(rest.partition("\n")[0][:500].split())
        command = _command(said, account, is_line=bool(mark["line"]))
        if isinstance(command, BuildCommand | MistypedCommand):
            settings = []
        if isinstance(command, MistypedCommand):
            typos.append(command)
        elif command:
            commands.append((command, settings))
    if len(commands) > MOST_COMMANDS:
        typos.insert(0, MistypedCommand(f"Only the first {MOST_COMMANDS} commands of a comment are read."))
    commits = [mark for mark in marks if (mark["key"] or "").upper() == "COMMIT"]
    shared += commits if len(commits) == 1 else []
    return [
        *(
            _with_settings(command, shared, own) if isinstance(command, BuildCommand) else command
            for command, own in commands[:MOST_COMMANDS]
        ),
        *typos[:1],
    ]


def commands_for(commands: Iterable[BotCommand], configuration: BotConfiguration) -> list[BotCommand]:
    """Keep the commands that this bot answers, with targets spelled as configured, and at most one mistyped one."""
    names = {name.lower(): name for name in configuration.targets}
    others = configuration.other_targets
    choices = ", ".join(map(quoted, [*configuration.targets, *(others or ())]))
    mine: list[BotCommand] = []
    for command in commands:
        if not command.target:
            if not isinstance(command, BuildCommand):
                mine.append(command)
            elif len(names) == 1:
                mine.append(replace(command, target=next(iter(configuration.targets))))
            else:
                mine.append(
                    MistypedCommand(f"Name a target, as in `bot: build target:NAME`. The targets are {choices}.")
                )
        elif command.target.lower() in names:
            mine.append(replace(command, target=names[command.target.lower()]))
        elif others is not None and command.target.lower() not in map(str.lower, others):
            mine.append(MistypedCommand(f"There is no target {quoted(command.target)}. The targets are {choices}."))
    typos = [command for command in mine if isinstance(command, MistypedCommand)]
    return [*(command for command in mine if not isinstance(command, MistypedCommand)), *typos[:1]]


def help_text(account: str, configuration: BotConfiguration) -> str:
    """Write the answer to `help`, in Markdown that mentions nobody and is itself no command."""
    lines = [
        "Write these in a new comment, outside quotes and code:",
        "",
        "```",
        f"@{account} please test @ TARGET [in container NAME]",
        'CORE_CNT=8 EB_ARGS="..." SLURM_ARGS="..." EB_BRANCH=NAME COMMIT=SHA    (each is optional)',
        *(f"@{account} {verb} [@ TARGET]" for verb in _VERBS),
        "```",
        "",
        "| Target | Cores, at most | Hours, at most | Containers | EB_BRANCH | EB_ARGS | SLURM_ARGS |",
        "|---|---|---|---|---|---|---|",
    ]
    for target in configuration.targets.values():
        for_eb, for_sbatch = (*target.allowed_eb_args, "--parallel=*"), (*target.allowed_sbatch_args, "--time=*")
        for_eb += ("--installpath=*",) if target.scratch_dir else ()
        lists = [" ".join(map(quoted, names)) for names in (target.containers, target.eb_branches, for_eb, for_sbatch)]
        cells = [quoted(target.name), str(target.max_cores), f"{target.max_seconds / 3600:.4g}", *lists]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") or "none" for cell in cells) + " |")
    return "\n".join(lines)


def _command(said: str, account: str, *, is_line: bool) -> BotCommand | None:
    if found := _TEST.match(said) or (_BUILD.fullmatch(said) if is_line else None):
        container = found["container"] and found["container"].rstrip(".,;!?)*")
        after = said[found.end() :].lower().split()[:2]
        if container is None and difflib.get_close_matches("container", after, 1, 0.8):
            return BuildCommand(
                found["target"] or "", problem="Write a container as `in container NAME`, after the target."
            )
        return BuildCommand(found["target"] or "", container)
    if found := _VERB.fullmatch(said):
        return _VERBS[found["verb"].lower()](found["target"])
    words = re.findall(r"[a-z]+", said.lower())[:2]
    if words and not difflib.get_close_matches(words[0], ["please", "pls"], 1, 0.75):
        del words[1:]
    if not any(difflib.get_close_matches(word, ["test", "build", *_VERBS], 1, 0.75) for word in words):
        return None
    target = _TARGET_IN_TYPO.search(said)
    hint = (
        f"I did not understand {quoted(said.replace(GAP, '...'))}. Write `@{account} please test @ TARGET` or "
        f"`bot: build target:TARGET` in a new comment. `@{account} help` lists the rest."
    )
    return MistypedCommand(hint, target[1] if target else None)


def _with_settings(build: BuildCommand, shared: list[re.Match[str]], own: list[re.Match[str]]) -> BuildCommand:
    values: dict[str, str] = {}
    for marks in (shared, own):
        found: dict[str, str] = {}
        for mark in marks:
            key, bare = mark["key"].upper(), mark["bare"]
            if key not in _FIELDS:
                if close := difflib.get_close_matches(key, _FIELDS, 1, 0.75):
                    return replace(build, problem=f"{quoted(key)} is not a setting. Did you mean `{close[0]}`?")
                continue
            value = mark["double"] or mark["single"] or (bare or "").rstrip(".,;!)*")
            has_more = bare is not None and re.match(r"[ \t]+-{1,2}\w", mark.string[mark.end() : mark.end() + 20])
            if (value[:1] in ("'", '"') and bare) or has_more:
                return replace(build, problem=f"Put the value of `{key}` between two double quotes, on one line.")
            value = value.lower() if key == "COMMIT" else value
            if found.setdefault(_FIELDS[key], value) != value:
                return replace(build, problem=f"`{key}` is given twice, with different values.")
        values |= found
    return replace(build, **values)
