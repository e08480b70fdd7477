"""What a job of `ebmend build --runner slurm` runs: `python -m ebmend.cli.build_job REPORT_DIR JOB`."""

import os
import sys
from pathlib import Path

from ebmend.cli import terminal
from ebmend.errors import EbmendError, describe
from ebmend.masking import Masker
from ebmend.workflows.cluster import job


def main(folder: str, name: str) -> int:
    """Build the recipe of one job, and return the exit code."""
    terminal.mask_with(Masker(os.environ).text)
    try:
        with terminal.progress() as progress:
            report = job.run(Path(folder), name, progress)
    except EbmendError as error:
        terminal.say(f"error: {error}", f"\nhint: {error.hint}" if error.hint else "", error=True)
        return error.exit_code
    except OSError as error:
        terminal.say(f"error: {describe(error)}", error=True)
        return EbmendError.exit_code
    return report.exit_code if report else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
