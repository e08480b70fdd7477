"""Hooks for an eb that a benchmark starts, which would otherwise download what it misses."""

import sys


def start_hook():
    def refuse(*arguments, **options):
        raise RuntimeError("a benchmark downloads nothing")

    for name, module in list(sys.modules.items()):
        for function in ("download_file", "get_source_tarball_from_git"):
            if name.startswith("easybuild") and hasattr(module, function):
                setattr(module, function, refuse)
