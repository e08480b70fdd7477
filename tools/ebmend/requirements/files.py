"""Where sources state their requirements. The process that reads an archive imports this alone."""

COPIED_MODULES = ("versioneer",)
"""Build tools that are made to be copied into a package, as one file beside setup.py."""
FILES = (
    *("PKG-INFO", "METADATA", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "DESCRIPTION"),
    *(f"{module}.py" for module in COPIED_MODULES),
    *("test/run_test.py", "_internal/common_utils.py"),
)
"""The files that state requirements. Whoever opens an archive first asks for them too, to inflate it only once."""


def files_to_keep(easyblock: str) -> tuple[str, ...]:
    """`FILES`, and what else is read of the main software under this easyblock."""
    return (*FILES, "configure") if easyblock == "ConfigureMake" else FILES
