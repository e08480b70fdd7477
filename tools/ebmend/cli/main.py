"""The entry point, and the boundary where errors become messages and exit codes."""

import contextlib
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Mapping
from typing import Any, NoReturn

import click

from ebmend import __version__
from ebmend.errors import EbmendError, describe

INTERRUPTED = 130


class LazyGroup(click.Group):
    """A group whose commands are imported only when they run. Each is `command` in a module of `ebmend.cli`."""

    def __init__(self, *args: Any, verbs: Mapping[str, tuple[str, str]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.verbs = verbs

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.verbs)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.verbs:
            return None
        command: click.Command = importlib.import_module(f"ebmend.cli.{self.verbs[cmd_name][0]}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.verbs and not args[0].startswith("-") and not ctx.resilient_parsing:
            from ebmend.wording import did_you_mean

            hint = did_you_mean(args[0], self.verbs) or f"see `{ctx.command_path} --help`"
            raise EbmendError(f"`{ctx.command_path}` has no command {args[0]}", hint)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in self.verbs.items()])


_VERBS = {
    "show": ("show", "Print what recipes say: version, toolchain, sources and patches."),
    "lint": ("lint", "Find faults in recipes and patches, and fix the safe ones."),
    "check": ("check", "Try every patch of a recipe on its sources."),
    "patch": ("patch", "Work with patches."),
    "series": ("series", "Edit a recipe's patches as git commits."),
    "port": ("port", "Move recipes and their patches to a new upstream version."),
    "build": ("build", "Install recipes with eb, and write a test report."),
    "triage": ("triage", "Say why a build or a test run failed."),
    "report": ("report", "Work with the reports of builds."),
    "pr": ("pr", "Open and update pull requests, and read their test reports."),
    "history": ("history", "Keep results, and find what is flaky or depends on the host."),
    "mend": ("mend", "Go from a report's failed tests to patches, and build again."),
    "bot": ("bot", "Build pull requests when a reviewer asks for it in a comment."),
    "doctor": ("doctor", "Say what was found on this machine, and how to get what was not."),
    "schema": ("schema", "Print the JSON Schema of recipes, reports or the bot's configuration."),
    "completion": ("completion", "Print a completion script for bash, zsh or fish."),
}


@click.group(
    cls=LazyGroup, verbs=_VERBS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="ebmend", message="%(prog)s %(version)s")
def ebmend() -> None:
    """A recipe and patch manager for EasyBuild.

    Exit codes: 0 all is well, 1 what was examined has a problem, 2 the job could not be done, 130 interrupted.

    \b
    Examples:
      ebmend doctor
      ebmend check PyTorch-2.6.0-foss-2024a.eb
      ebmend build --help
    """


def _interrupt(number: int, frame: object) -> NoReturn:
    raise KeyboardInterrupt


def _interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that arrives while it closes a generator, so a timer raises it once that is over."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, _interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.01)
    else:
        sys.__unraisablehook__(lost)


def _fail(message: str, hint: str | None, code: int = 2) -> int:
    from ebmend.cli import terminal

    terminal.print_error(message, hint)
    return code


def _in_our_words(error: click.ClickException) -> tuple[str, str]:
    """A usage error as a message and a hint, like any other error."""
    message, _, guess = error.format_message().replace(" (Did you mean", " Did you mean").partition(" Did you mean")
    command = error.ctx.command_path if isinstance(error, click.UsageError) and error.ctx else "ebmend"
    hint = f"did you mean{guess.rstrip(')')}" if guess else f"see `{command} --help`"
    first = message[:1].lower() if message[1:2].islower() else message[:1]
    return first + message[1:].removesuffix("."), hint


def _run() -> int:
    try:
        code = ebmend.main(prog_name="ebmend", standalone_mode=False)
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(*_in_our_words(error))
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted", None, INTERRUPTED)
    except EbmendError as error:
        return _fail(error.message, error.hint, error.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(describe(error), "check the permissions and the free space")
    except MemoryError:
        return _fail("out of memory", "try fewer files at once, or a smaller --jobs")
    except Exception as error:
        if os.environ.get("EBMEND_DEBUG"):
            raise
        hint = "this is a fault in ebmend; EBMEND_DEBUG=1 prints the traceback to report"
        return _fail(f"unexpected {type(error).__name__}: {error}", hint)


def main() -> NoReturn:
    gc.set_threshold(100_000)  # syntax trees and lists of lines are many small objects, and hold no cycles
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with contextlib.suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGTERM, _interrupt)
        sys.unraisablehook = _interrupt_again
    code = _run()
    signal.setitimer(signal.ITIMER_REAL, 0)
    gc.freeze()  # spares the interpreter a last search of everything
    sys.exit(code)
