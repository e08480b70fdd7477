"""usage: python set_up.py FOLDER

Make FOLDER a small git repository of recipes to try ebmend on, with the sources that they need.
"""

import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

HERE = Path(__file__).parent


def pack(release, archive):
    """With no dates or owners, so that the checksum is the same everywhere."""
    with tarfile.open(archive, "w", format=tarfile.USTAR_FORMAT) as tar:
        for path in sorted(release.glob("*.py")):
            member = tarfile.TarInfo(f"{release.name}/{path.name}")
            member.size = path.stat().st_size
            tar.addfile(member, io.BytesIO(path.read_bytes()))


def main(folder):
    shutil.copytree(HERE / "repository", folder)
    for name in ("sources", "inbox"):
        (folder / name).mkdir()
    for release in (HERE / "upstream").iterdir():
        pack(release, folder / "sources" / f"{release.name}.tar")
    for patch in HERE.glob("*.patch"):
        shutil.copy(patch, folder / "inbox")
    (folder / ".gitignore").write_text("/*\n!/.gitignore\n!/easyconfigs/\n!/patches/\n")
    git = ["git", "-C", folder, "-c", "user.name=sample", "-c", "user.email=sample@example.org"]
    for words in (["init"], ["checkout", "-b", "develop"], ["add", "."], ["commit", "-m", "Add greet 1.0"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit(__doc__ + "FOLDER must be new.")
    main(Path(sys.argv[1]))
