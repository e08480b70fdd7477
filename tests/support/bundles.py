"""A collection with Python and R, and a bundle whose extensions have their sources beside it."""

from ebmend import api
from support.archives import write_archive
from support.collections import add_recipe, add_toolchains

CORE, PYTHON = "GCCcore/13.3.0", ("Python", "3.12.3")


class BundleSite:
    def __init__(self, root):
        self.root = add_toolchains(root / "repo")
        add_recipe(self.root, *PYTHON, CORE, body="exts_list = [('setuptools', '70.0')]")
        add_recipe(self.root, "R", "4.4.2", CORE, body="exts_list = [('Rcpp', '1.0.13-1')]")
        for name, extensions in (("SciPy-bundle", ["numpy", "scipy"]), ("hatchling", ["hatchling"]), ("App", ["rare"])):
            add_recipe(self.root, name, "1", CORE, [PYTHON], body=f"exts_list = {[(n, '1.26') for n in extensions]}")
        add_recipe(self.root, "PyYAML", "6.0", CORE, [PYTHON])

    def recipe(self, packages, dependencies=(), build=(), more="", options=None, language=PYTHON):
        """A bundle with an extension for each package, which is given by its files."""
        body = "exts_list = [\n" + "".join(f"    ({name!r}, '1.0', {options or {}}),\n" for name in packages) + "]\n"
        body += "exts_defaultclass = 'RPackage'\n" if language != PYTHON else ""
        self.path = add_recipe(self.root, "demo", "1.0", CORE, [language, *dependencies], build, body=body + more)
        if language == PYTHON:
            self.path.write_text(self.path.read_text().replace("'Bundle'", "'PythonBundle'"))
        for name, files in packages.items():
            self.archive(f"{name}-1.0", files)
        return self.path

    def archive(self, stem, files):
        return write_archive(self.path.with_name(f"{stem}.tar.gz"), {f"{stem}/{n}": text for n, text in files.items()})

    def unmet(self, *args, **options):
        checked = api.check(self.recipe(*args, **options) if args else self.path)
        return [finding.message for finding in checked.findings if finding.rule == "unmet-requirement"]
