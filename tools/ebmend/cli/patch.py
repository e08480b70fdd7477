"""`ebmend patch`"""

import click

from ebmend.cli.main import LazyGroup

_VERBS = {
    "apply": ("patch_apply", "Apply patches to a folder, as eb would."),
}


@click.group("patch", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Work with patches."""
