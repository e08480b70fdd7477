"""The files of pull requests."""

from support.recipes import HEAD, sha256

HOME = "easybuild/easyconfigs/d/demo"
DEMO = f"{HOME}/demo-1.0.eb"
FIX = f"{HOME}/fix.patch"


def recipe(name="demo", version="1.0", *, patch=None, easyblock="Tarball", source="0" * 64, extra=""):
    """`patch` is the content that the checksum of `fix.patch` is made for. The recipe passes upstream's tests."""
    checksums = [{"tree.tar.gz": source}, *([{"fix.patch": sha256(patch)}] if patch else [])]
    return (
        HEAD.format(name=name, version=version, easyblock=easyblock)
        + "sources = ['tree.tar.gz']\n"
        + ("patches = ['fix.patch']\n" if patch else "")
        + f"checksums = {checksums!r}\n".replace("}, {", "},\n             {")
        + "sanity_check_paths = {'files': ['f.txt'], 'dirs': []}\n"
        + "download_instructions = 'The test has it'\nmoduleclass = 'tools'\n"
        + extra
    )
