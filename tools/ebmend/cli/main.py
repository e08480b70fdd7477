"""The entry point. Importing click takes longer than starting Python, so `ebmend --help` is answered without it."""

import gc
import sys

from ebmend.cli.overview import OVERVIEW


def main() -> int:
    """Run the command line, and return the exit code."""
    gc.set_threshold(100_000)  # syntax trees and lists of lines are many small objects, and hold no cycles
    if sys.argv[1:] in (["--help"], ["-h"]):
        try:
            with open(sys.stdout.fileno(), "w", closefd=False) as output:
                output.write(OVERVIEW + "\n")
        except OSError:
            return 2
        return 0
    # Once glibc has freed a block this large, it reuses the memory of smaller ones and spares their page faults.
    bytes(4 << 20)
    from ebmend.cli.boundary import run

    return run()
