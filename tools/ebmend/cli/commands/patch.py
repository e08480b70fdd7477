"""`ebmend patch`"""

import click

from ebmend.cli.groups import LazyGroup

_VERBS = {
    "apply": ("patch_apply", "Apply patches to a folder, as eb would."),
    "add": ("patch_add", "Add a patch to recipes, with its checksum."),
    "remove": ("patch_remove", "Take a patch out of recipes, with its checksum."),
    "refresh": ("patch_refresh", "Make patches apply with no offset and no fuzz."),
    "generate": ("patch_generate", "Write a test patch by rule."),
    "port": ("patch_port", "Carry patches to a new version of the sources."),
    "audit": ("patch_audit", "Say which patches a recipe can lose."),
    "list": ("patch_list", "Say which recipes use a patch, and which files it touches."),
}


@click.group("patch", cls=LazyGroup, verbs=_VERBS)
def command() -> None:
    """Work with patches.

    \b
    Example:
      ebmend patch add PyTorch-2.6.0_fix-test.patch PyTorch-2.6.0-foss-2024a.eb
    """
