"""One run of one recipe on one host."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, NamedTuple

from ebmend import fs
from ebmend.report.model import Host, Totals
from ebmend.triage.results import has_died

UNKNOWN = "unknown"
RETEST = "retest"
"""The status of a run that is no build, but some tests of a kept one."""

FACTS = {
    "microarchitecture": "microarchitecture",
    "arch": "architecture",
    "gpu": "GPU",
    "gpu_driver": "GPU driver",
    "os": "OS",
    "easybuild": "EasyBuild",
    "cpus": "number of CPUs",
    "build_path_length": "length of the build path",
}
"""What may make one host differ from another, with the words for it."""
NUMBERS = ("cpus", "build_path_length")


class HostFacts(NamedTuple):
    """What describes a machine. None is a fact that is not known, and `none` a GPU or a driver that it lacks."""

    microarchitecture: str | None = None
    arch: str | None = None
    os: str | None = None
    easybuild: str | None = None
    cpus: int | None = None
    gpu: str | None = None
    gpu_driver: str | None = None
    build_path_length: int | None = None

    @classmethod
    def of(cls, host: Host) -> "HostFacts":
        """The facts of a report's host."""
        gpu = " + ".join(sorted(set(host.gpus))) or "none"
        driver = host.gpu_driver or (None if host.gpus else "none")
        return cls(
            host.microarchitecture, host.arch, host.os, host.easybuild, host.cpus, gpu, driver, len(host.build_path)
        )

    def platform(self, cpu: str = "") -> str:
        """The CPU, OS and GPU in a few words. `cpu` is the model's name, for want of a microarchitecture."""
        words = [self.microarchitecture or cpu or self.arch, self.os]
        if self.gpu not in (None, "none"):
            words += [self.gpu, self.gpu_driver and f"driver {self.gpu_driver}"]
        return ", ".join(str(word) for word in words if word)

    def to_json(self) -> dict[str, str | int]:
        return {name: value for name, value in self._asdict().items() if value is not None}


class RunCause(NamedTuple):
    """What the history keeps of a cause."""

    kind: str
    headline: str


class Run(NamedTuple):
    """One build or imported result, as the history keeps it."""

    key: str
    """The same for the same run, wherever its files are."""
    recipe: str
    content: str
    """A hash of the recipe and its patches. Empty if they are not known."""
    host: str
    started: str
    """As `moment` writes it, so that text order is time order."""
    status: str
    facts: HostFacts
    totals: Totals
    causes: tuple[RunCause, ...]
    failed_step: str | None = None
    seconds: float | None = None
    source: str | None = None
    """Where its files were when it was recorded."""
    has_files: bool = True
    """Whether its logs were there. If not, the run has only what its report.json said."""
    is_partial: bool = False
    """Whether it left tests out: a retest, a resumed build, `--skip-test-step`, or a success with a dead suite."""
    suite_seconds: Mapping[str, float] = MappingProxyType({})
    """The time of each of PyTorch's test files."""

    @property
    def outcome(self) -> str:
        """Its status, or `incomplete` if it succeeded without all of its tests."""
        return "incomplete" if self.status == "success" and self.is_partial else self.status

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in self._asdict().items() if name != "suite_seconds"}
        causes = [cause._asdict() for cause in self.causes]
        return fields | {"facts": self.facts.to_json(), "totals": self.totals._asdict(), "causes": causes}


class OmittedTests(NamedTuple):
    """The tests of a run that have no name: those that only a summary counted, and those of dead suites."""

    unnamed: dict[str, int]
    dead: Collection[str]

    def hide_a_pass(self, prefix: str) -> bool:
        """Whether a test of this suite that the run does not name has passed, as a summary line counted it."""
        if not self.unnamed.get("passed") or self.unnamed.get("failed") or self.unnamed.get("error"):
            return False
        return not has_died(prefix, self.dead)


def moment(time: datetime) -> str:
    """A time in UTC, as text that sorts in time order."""
    return time.astimezone(UTC).isoformat(timespec="seconds")


def content_of(recipe_sha256: str | None, patch_sha256s: Iterable[str | None] = ()) -> str:
    """A key for the bytes of a recipe and its patches. Empty if the recipe is not known."""
    return fs.key_of(recipe_sha256, *patch_sha256s) if recipe_sha256 else ""
