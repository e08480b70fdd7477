"""The runners, by name."""

from ebmend.errors import EbmendError
from ebmend.runners.local import LocalRunner
from ebmend.runners.model import Runner
from ebmend.runners.slurm import SlurmRunner


def runner_named(name: str) -> Runner:
    """Return the runner that `--runner` or a target names."""
    if name == "local":
        return LocalRunner()
    if name == "slurm":
        return SlurmRunner()
    raise EbmendError(f"there is no runner called {name!r}", "use local or slurm")
