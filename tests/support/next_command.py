"""The command that another one names at its end."""

import shlex


def next_command(output):
    """Its words after `ebmend`, as a shell would split them. None unless the last line names a command."""
    last = output.rstrip("\n").rpartition("\n")[2]
    return shlex.split(last.removeprefix("next: ebmend ")) if last.startswith("next: ebmend ") else None


def next_commands(output):
    """As `next_command`, for a line that joins several with `&&`."""
    return [shlex.split(command) for command in shlex.join(next_command(output)).split(" '&&' ebmend ")]
