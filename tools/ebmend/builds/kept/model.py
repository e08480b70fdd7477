"""The record of a kept build. It is private: it has the environment of the tests, and says what to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ebmend.report.codec import OMIT_NONE, JsonRecord
from ebmend.test_ids import TestId

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class TestCommand:
    """The command of the test step, as eb ran it."""

    line: str
    """For bash."""
    folder: str
    environment: Mapping[str, str]
    """Without the variables that hold a secret."""
    secret_names: tuple[str, ...] = ()
    """Those variables. They are taken from the environment of whoever runs the tests again."""
    runner: str | None = None
    """`pytorch`, `pytest`, `unittest` or `ctest`. None if it is none of them, or if the step ran several."""
    exit_code: int | None = None
    """None if it was stopped."""
    ran_to_the_end: bool = False
    """Whether every test got its turn."""
    failed_files: tuple[str, ...] = ()
    """Those that failed or did not run to their end, as PyTorch's run_test.py names them."""


class AppliedPatch(NamedTuple):
    """A patch that is in the build folder."""

    name: str
    sha256: str


@dataclass(frozen=True, kw_only=True)
class KeptBuild(JsonRecord):
    """A build whose folders are still there."""

    format_version: int = FORMAT_VERSION
    id: str
    host: str
    node: str
    """The host's name for Slurm."""
    created: str
    recipe: str
    """The file name."""
    report_dir: str
    """Where its report was written."""
    name: str
    module: str
    build_dir: str
    source_dir: str
    """Where eb applied the patches."""
    start_dir: str | None = None
    temp_dirs: tuple[str, ...] = ()
    """eb's temporary folders: of this build, and of those that it resumed."""
    links: Mapping[str, str] = field(default_factory=dict)
    """The links that eb was given in place of folders with awkward names."""
    patches: tuple[AppliedPatch, ...] = ()
    test_command: TestCommand | None = None
    test_install_dir: str | None = None
    """Where a Python package was installed for its tests."""
    test_files: tuple[str, ...] = ()
    """All that PyTorch's run_test.py has run, in this build and in those that it resumed."""
    last_runner: str | None = None
    """That of the build that this one resumed."""
    open_files: tuple[str, ...] | None = None
    """The test files that were to be run, if the others had passed in a build that this one resumed."""
    has_open_failures: bool | None = field(default=None, metadata=OMIT_NONE)
    """Whether tests had failed in a build that this one resumed. It matters only if this one ran no tests."""

    # The rest is for the hooks of a resumed build. Paths are relative to `build_dir`.
    fingerprint: Mapping[str, str] = field(default_factory=dict)
    test_settings: str = ""
    excluded_tests: tuple[str, ...] = ()
    patched: Mapping[str, str | None] = field(default_factory=dict)
    added: tuple[str, ...] = ()
    configured: tuple[str, ...] = ()
    compiled_since: float | None = None
    compiled_until: float | None = None
    build_products: tuple[str, ...] = ()
    top_level: tuple[str, ...] = ()
    temp_folders: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def marker(self) -> str:
        """The name of a file in each of its folders. A later build of the recipe takes the same path, but not that."""
        return f".ebmend-kept-{self.id}"

    @property
    def aside(self) -> str:
        """Where the build folder is while a resumed build unpacks and patches."""
        return self.build_dir + ".ebmend-kept"

    @property
    def runner(self) -> str | None:
        """The test runner, also if this build did not get as far as its tests."""
        return self.test_command.runner if self.test_command else self.last_runner

    def test_id(self, name: str) -> TestId:
        """The id that a name stands for in this build. It may be that of a whole test file."""
        is_file = name.endswith(".py") and "::" not in name and self.runner != "ctest"
        return TestId.of(name, "", "") if is_file else TestId(name)
