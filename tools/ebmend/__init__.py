"""A recipe and patch manager for EasyBuild."""

__version__ = "0.1.0"
