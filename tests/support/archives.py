"""Archives of small trees. Files are given as `support.trees` takes them."""

import io
import os
import stat
import tarfile
import time
import zipfile

from ebmend.sources import digests
from support.trees import as_entries


def tar_bytes(files, *, compression="", format=tarfile.GNU_FORMAT, hard_links=None):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", format=format) as archive:
        for name, entry in as_entries(files).items():
            info = tarfile.TarInfo(name)
            info.mode = entry.mode or 0o755
            if entry.kind == "file":
                info.size = len(entry.data)
            elif entry.kind == "link":
                info.type, info.linkname = tarfile.SYMTYPE, os.fsdecode(entry.data)
            else:
                info.type = tarfile.DIRTYPE
            archive.addfile(info, io.BytesIO(entry.data) if entry.kind == "file" else None)
        for name, target in (hard_links or {}).items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.LNKTYPE, target
            archive.addfile(info)
    return buffer.getvalue()


def zip_bytes(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, entry in as_entries(files).items():
            info = zipfile.ZipInfo(name + "/" * (entry.kind == "folder"))
            kind = {"file": stat.S_IFREG, "link": stat.S_IFLNK, "folder": stat.S_IFDIR}[entry.kind]
            info.external_attr = (kind | (entry.mode or 0o755)) << 16
            archive.writestr(info, entry.data or b"", compression)
    return buffer.getvalue()


def write_archive(path, files, **options):
    """Of the kind that the name's ending says."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        path.write_bytes(zip_bytes(files, **options))
    else:
        path.write_bytes(tar_bytes(files, compression=path.suffix[1:].replace("tar", ""), **options))
    return path


def settled(path):
    """Wait until the file is old enough for ebmend to cache what it learns from it."""
    while not digests.stamp_of(path)[1]:
        time.sleep(0.02)
    return path
