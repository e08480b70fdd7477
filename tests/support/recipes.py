"""Small recipes and patches."""

import hashlib
import textwrap

HEAD = """\
easyblock = '{easyblock}'
name = '{name}'
version = '{version}'
homepage = 'https://example.org'
description = 'A recipe for a test'
toolchain = SYSTEM
"""
PATCH = "Shout.\n--- a/f.txt\n+++ b/f.txt\n@@ -1 +1 @@\n-one\n+ONE\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_recipe(folder, body="", *, name="demo", version="1.0", easyblock="Tarball"):
    """The body starts at line 7."""
    head = HEAD.format(name=name, version=version, easyblock=easyblock)
    return write(folder / f"{name}-{version}.eb", head + textwrap.dedent(body).lstrip("\n"))


def sha256(content):
    data = content.read_bytes() if hasattr(content, "read_bytes") else content
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()
