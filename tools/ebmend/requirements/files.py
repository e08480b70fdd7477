"""Where sources state their requirements. The process that reads an archive imports this alone."""

FILES = (
    *("PKG-INFO", "METADATA", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "DESCRIPTION"),
    *("versioneer.py", "test/run_test.py", "_internal/common_utils.py"),
)
"""The files that state requirements. Whoever opens an archive first asks for them too, to inflate it only once."""
