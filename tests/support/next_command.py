"""The command that another one names at its end."""

import shlex


def next_command(output):
    """Its words after `ebmend`, as a shell would split them. None unless the last line names a command."""
    last = output.rstrip("\n").rpartition("\n")[2]
    return shlex.split(last.removeprefix("next: ebmend ")) if last.startswith("next: ebmend ") else None
