"""Options from a comment, held to an allow-list.

eb and sbatch both accept abbreviations and clusters, and let an option swallow the next word. So no word is passed on
as typed: each option is rebuilt as one word, `--name` or `--name=value`, with a name that the list spells out.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ebmend.errors import EbmendError
from ebmend.masking import Masker

SAFE_FOR_EB = (
    "--rebuild",
    "--force",
    "--robot",
    "--debug",
    "--trace",
    "--fetch",
    "--skip",
    "--module-only",
    "--sanity-check-only",
    "--skip-test-step",
    "--ignore-test-failure",
    "--stop=*",
    "--cuda-compute-capabilities=*",
)

_MOST_TEXT = 2000
_PLAIN_VALUE = re.compile(r"(?!.*\.\.)[A-Za-z0-9][\w.,:+-]{0,199}", re.ASCII)
_LONG_OPTION = re.compile(r"--[a-z][a-z0-9-]*(=.+)?")


class RequestRefusedError(EbmendError):
    """A request that will not be run. The message is Markdown, and mentions nobody."""


def quoted(text: str) -> str:
    """Quote a stranger's text as a short code span, from which it cannot mention, link or pose as a marker."""
    text = Masker({}).text(text[:1000])
    safe = re.sub(r"[^ -~]|[`<>]", "?", text[:80]).replace("@", "(at)").strip()
    return f"`{safe or ' '}{'...' if len(text) > 80 else ''}`"


class AllowedOption(NamedTuple):
    """One option from a comment, in its long form."""

    name: str
    """Empty for a word that is no option."""
    value: str | None = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value}"


class OptionRules(NamedTuple):
    """Which options of one program, eb or sbatch, a configuration may set and a comment may ask for."""

    setting: str
    short: Mapping[str, str]
    capped: Sequence[str]
    """Always understood, and held to the target's own settings in place of its list."""
    reserved: Sequence[str]
    """The bot depends on these, so no configuration may set or allow them."""
    never_allowed: Sequence[str]
    flags: Sequence[str] | None = None
    """If known, all the options that need no value."""

    def fault_in_fixed(self, entry: str) -> str | None:
        """Say why a target may not pass this option to every job, if it may not."""
        name = entry.partition("=")[0]
        if not _LONG_OPTION.fullmatch(entry):
            return "must be one word, as --name or --name=value"
        if name == "--from-pr":
            return "is the bot's to set"
        if name in self.capped and name != "--installpath":
            return "is set through cores, time_limit and their max_ settings"
        return "is the bot's to set" if name in self.reserved else None

    def fault_in_allowed(self, entry: str) -> str | None:
        """Say why a target may not let comments use this option, if it may not."""
        if entry == "--from-pr=*" and self.setting == "EB_ARGS":
            return None
        if entry.startswith("--installpath"):
            return "cannot be left to a comment; set scratch_dir, and a request for it gets a folder there"
        if fault := self.fault_in_fixed(entry):
            return fault
        name, equals, _ = entry.partition("=")
        if any(other.startswith(name) for other in (*self.capped, *self.reserved, *self.never_allowed, "--from-pr")):
            return "cannot be left to a comment"
        if not equals and self.flags is not None and name not in self.flags:
            return f"takes a value: write {name}=VALUE, or {name}=* for any plain one"
        return None

    def parse(self, text: str, allowed: Sequence[str]) -> list[AllowedOption]:
        """Split a comment's options, and raise `RequestRefusedError` for any that is not allowed."""
        words = self._split(text)[::-1]
        valued = {*self.capped, *(entry.partition("=")[0] for entry in allowed if "=" in entry)}
        options = []
        while words:
            word = words.pop()
            if not word.startswith("-"):
                options.append(AllowedOption("", word))
                continue
            name, value = self._long_form(word, valued)
            if value is None and name in valued and name not in allowed:
                if not words or words[-1].startswith("-"):
                    raise RequestRefusedError(f"{quoted(name)} in {self.setting} needs a value.")
                value = words.pop()
            options.append(AllowedOption(name, value))
            if name not in self.capped:
                self._hold_to(options[-1], allowed)
        return options

    def _split(self, text: str) -> list[str]:
        if len(text) > _MOST_TEXT:
            raise RequestRefusedError(f"{self.setting} is longer than {_MOST_TEXT} characters.")
        try:
            return shlex.split(text)
        except ValueError as error:
            raise RequestRefusedError(f"{self.setting} has a quote or backslash that is not closed.") from error

    def _long_form(self, word: str, valued: set[str]) -> tuple[str, str | None]:
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            return name, value if equals else None
        name = self.short.get(word[:2], word)
        if len(word) > 2 and name not in valued:
            raise RequestRefusedError(
                f"{quoted(word)} in {self.setting} is not allowed. Write each option in full, on its own."
            )
        return name, word[2:] or None

    def _hold_to(self, option: AllowedOption, allowed: Sequence[str]) -> None:
        is_open = f"{option.name}=*" in allowed
        if is_open and option.value is not None:
            if _PLAIN_VALUE.fullmatch(option.value):
                return
            raise RequestRefusedError(
                f"{quoted(str(option))} in {self.setting} is not allowed: a value starts with a letter or digit, "
                "and holds only those and `_.,:+-`."
            )
        if str(option) not in allowed:
            choices = ", ".join(map(quoted, [*allowed, *self.capped]))
            raise RequestRefusedError(
                f"{quoted(str(option))} in {self.setting} is not allowed. This target allows {choices}."
            )


def _options(names: str) -> tuple[str, ...]:
    return tuple(f"--{name}" for name in names.split())


EB = OptionRules(
    "EB_ARGS",
    short={"-r": "--robot", "-f": "--force", "-d": "--debug", "-k": "--skip", "-s": "--stop", "-T": "--trace"},
    capped=_options("parallel installpath"),
    reserved=_options("job upload-test-report from-commit prefix"),
    never_allowed=_options("hooks configfiles try-amend new-pr update-pr merge-pr close-pr install-github-token"),
)
SBATCH = OptionRules(
    "SLURM_ARGS",
    short={
        "-t": "--time",
        "-c": "--cpus-per-task",
        "-p": "--partition",
        "-A": "--account",
        "-C": "--constraint",
        "-G": "--gpus",
        "-q": "--qos",
        "-w": "--nodelist",
    },
    capped=_options("time cpus-per-task"),
    reserved=_options(
        "wrap job-name output error chdir export export-file array wait requeue test-only"
        " cluster clusters quiet help usage version"
    ),
    never_allowed=_options("uid gid input get-user-env ntasks nodes cpus-per-gpu bb bbf"),
    flags=_options("exclusive contiguous oversubscribe"),
)
