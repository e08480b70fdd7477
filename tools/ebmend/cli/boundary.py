"""Where errors and signals become messages and exit codes."""

import contextlib
import gc
import io
import os
import signal
import sys
from typing import NoReturn

import click

from ebmend.cli.groups import ebmend
from ebmend.errors import EbmendError, describe

INTERRUPTED = 130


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


def dispatch() -> int:
    """Run the command that `sys.argv` names, and give its exit code."""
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


def run() -> int:
    """As `dispatch`, as the only work of this process."""
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    with contextlib.suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGTERM, _interrupt)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, _interrupt)
        sys.unraisablehook = _interrupt_again
    code = dispatch()
    signal.setitimer(signal.ITIMER_REAL, 0)
    gc.freeze()  # spares the interpreter a last search of everything
    return code
