"""The members of a tar or zip archive, or of one compressed file, whatever its name claims."""

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from ebmend import cache, fs
from ebmend.errors import EbmendError
from ebmend.progress import SILENT, Progress
from ebmend.sources import digests, tar
from ebmend.sources.inflate import Inflater, packing_of
from ebmend.sources.member import DamagedArchiveError, Member, MemberFilter, UnsupportedArchiveError

_UNPACK_IT = "unpack it yourself, and give the folder with --source"
# What eb's command for each ending can unpack. `tar xf` finds that out for itself, and a script is only copied.
_PACKING_BY_ENDING = {
    **dict.fromkeys([".gz", ".tgz", ".gtgz", ".tar.z"], ("gzip", "compress")),
    **dict.fromkeys([".bz2", ".tb2", ".tbz", ".tbz2"], ("bzip2",)),
    **dict.fromkeys([".xz", ".txz"], ("xz",)),
    ".zip": ("zip",),
    ".tar": (None, "gzip", "bzip2", "xz", "compress", "zstd", "lzip"),
    ".iso": (None,),
}


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except DamagedArchiveError as error:
        raise EbmendError(f"{path} cannot be read: {error}", "delete it and download it again") from error
    except UnsupportedArchiveError as error:
        raise EbmendError(f"{path} is not read: {error}", _UNPACK_IT) from error
    except OSError as error:
        raise EbmendError(f"cannot read {path}: {error.strerror}", "check the name and the permissions") from error


def members(path: Path, wanted: MemberFilter, progress: Progress = SILENT) -> Iterator[Member]:
    """Read the members of a tar or zip archive in order, keeping the content of those that are wanted."""
    with _reading(path):
        with open(path, "rb") as file:
            if packing_of(file) == "zip":
                from ebmend.sources.zip import members as zip_members

                yield from zip_members(file, wanted)
                return
        with contextlib.closing(Inflater(open(path, "rb"))) as inflater:
            chunks, first = _with_progress(inflater, path, progress), b""
            while len(first) < 1024 and (chunk := next(chunks, b"")):
                first += chunk
            if tar.starts_tar(first):
                yield from tar.members(itertools.chain([first], chunks), wanted)
                for _ in chunks:  # the compressor's own checksum is at the very end
                    pass
            elif inflater.is_compressed and ".tar" not in path.name and path.suffix in (".gz", ".bz2", ".xz"):
                yield (os.fsencode(path.stem), "file", 0o644, b"", _joined(itertools.chain([first], chunks), path))
            elif inflater.packing and not inflater.is_compressed:
                raise UnsupportedArchiveError(f"it is packed with {inflater.packing}")
            else:
                page = " but a web page" if first.lstrip()[:1] == b"<" else ""
                hint = "download it again, or unpack it and give the folder with --source"
                raise EbmendError(f"{path} is not a tar (gz, bz2, xz) or zip archive{page}", hint)


def _with_progress(inflater: Inflater, path: Path, progress: Progress) -> Iterator[bytes]:
    size = path.stat().st_size
    for count, chunk in enumerate(inflater.chunks(), 1):
        if not count % 32:
            progress.status(f"reading {path.name}", inflater.position, size)
        yield chunk


def why_eb_cannot_unpack(path: Path) -> str | None:
    """eb chooses its command by the name's ending, where ebmend looks at the content."""
    accepted = next((kinds for ending, kinds in _PACKING_BY_ENDING.items() if path.name.lower().endswith(ending)), None)
    if accepted is None:
        return f"eb cannot unpack {path.name}, as it does not know that ending; give it an `extract_cmd`"
    with _reading(path), open(path, "rb") as file:
        packing = packing_of(file)
    if packing in accepted:
        return None
    found = f"packed with {packing}" if packing else "not compressed"
    return f"eb cannot unpack {path.name}, as it is {found}; give it another `filename` or an `extract_cmd`"


def unzipped(path: Path, cache_dir: Path) -> Path:
    """A file with what `unzip -p` prints: the content of all members, end to end."""
    from ebmend.sources.zip import contents

    def chunks() -> Iterator[bytes]:
        with _reading(path), open(path, "rb") as file:
            yield from contents(file)

    # The entry is a folder, since marking the file itself as used would change its stamp.
    folder = cache.UNZIPPED.entry(cache_dir, fs.key_of(os.path.realpath(path), digests.stamp_of(path)[0]))
    if not (inner := folder / path.stem).is_file():
        try:
            with fs.replacing(inner) as file:
                file.writelines(chunks())
        except OSError as error:
            hint = "free some space, or set EBMEND_CACHE_DIR"
            raise EbmendError(f"cannot unpack {path} into {folder}: {error.strerror}", hint) from error
        cache.UNZIPPED.trim(folder)
    return inner


def _joined(chunks: Iterator[bytes], path: Path, limit: int = 64 * fs.MIB) -> bytes:
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > limit:
            raise EbmendError(f"{path} unpacks to more than the limit of {limit // fs.MIB} MiB", "check what it holds")
    return bytes(data)


def read_unpacked(path: Path, limit: int, what: str) -> bytes:
    """The content of a file that may be compressed."""
    data = fs.read_bounded(path, limit, what)
    if path.suffix not in (".gz", ".bz2", ".xz"):
        return data
    try:
        with contextlib.closing(Inflater(io.BytesIO(data))) as inflater:
            if not inflater.is_compressed:
                hint = f"drop {path.suffix} from the name"
                raise EbmendError(f"{path} is not compressed, although its name says so", hint)
            return _joined(inflater.chunks(), path, limit)
    except (DamagedArchiveError, UnsupportedArchiveError) as error:
        raise EbmendError(f"{path} cannot be read: {error}", "get a whole copy of it") from error
