"""How an easyblock changes what a Python package needs."""

REPLACED_BY_EASYBLOCK = {"EB_scipy": ("meson-python",)}
"""The keys of the requirements whose work an easyblock does itself."""
