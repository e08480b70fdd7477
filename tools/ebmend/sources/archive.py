"""The members of a tar or zip archive, or of one compressed file, whatever its name claims."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ebmend import fs
from ebmend.errors import EbmendError
from ebmend.sources import tar
from ebmend.sources.inflate import Inflater, inflating
from ebmend.sources.tar import Damaged, Member, Wanted


def members(path: Path, wanted: Wanted) -> Iterator[Member]:
    try:
        with open(path, "rb") as file:
            if file.read(4) in (b"PK\x03\x04", b"PK\x05\x06"):
                from ebmend.sources.zip import members as zip_members

                yield from zip_members(file, wanted)
                return
        with contextlib.closing(inflating(path)) as inflater:
            chunks = inflater.chunks()
            first = next(chunks, b"")
            if tar.starts_tar(first):
                yield from tar.members(itertools.chain([first], chunks), wanted)
                for _ in chunks:  # the compressor's own checksum is at the very end
                    pass
            elif inflater.is_compressed and ".tar" not in path.name and path.suffix in (".gz", ".bz2", ".xz"):
                yield (os.fsencode(path.stem), "file", 0o644, b"", _joined(itertools.chain([first], chunks), path))
            else:
                page = " but a web page" if first.lstrip()[:1] == b"<" else ""
                hint = "download it again, or unpack it and give the folder with --source"
                raise EbmendError(f"{path} is not a tar (gz, bz2, xz) or zip archive{page}", hint)
    except Damaged as error:
        raise EbmendError(f"{path} cannot be read: {error}", "delete it and download it again") from error
    except OSError as error:
        raise EbmendError(f"cannot read {path}: {error.strerror}", "check the name and the permissions") from error


def _joined(chunks: Iterator[bytes], path: Path, limit: int = 64 * fs.MIB) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise EbmendError(f"{path} unpacks to more than the limit of {limit // fs.MIB} MiB", "check what it holds")
    return bytes(data)


def read_unpacked(path: Path, limit: int, what: str) -> bytes:
    """The content of a file that may be compressed."""
    import io

    data = fs.read_bounded(path, limit, what)
    if path.suffix not in (".gz", ".bz2", ".xz"):
        return data
    try:
        with contextlib.closing(Inflater(io.BytesIO(data))) as inflater:
            if not inflater.is_compressed:
                hint = f"drop {path.suffix} from the name"
                raise EbmendError(f"{path} is not compressed, although its name says so", hint)
            return _joined(inflater.chunks(), path, limit)
    except Damaged as error:
        raise EbmendError(f"{path} cannot be read: {error}", "get a whole copy of it") from error
