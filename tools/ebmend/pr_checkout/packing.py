"""A job's pull requests as one file. The bot fetches them with its token, so the job needs neither that nor GitHub."""

import io
import json
import tarfile
import zlib
from collections.abc import Collection, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from ebmend import __version__, fs
from ebmend.errors import EbmendError
from ebmend.github.pulls import PullRequest
from ebmend.pr_checkout.staging import StagedPullRequest

FILE_NAME = "pulls.tar.gz"
_INDEX = "pulls.json"


class PackedPullRequests(NamedTuple):
    """Staged pull requests, as they go into the file or come out of it."""

    staged: Sequence[StagedPullRequest]
    roots: Sequence[str]
    """The folders that come first on the robot path."""


def pack(packed: PackedPullRequests, path: Path, only: Collection[Path] | None = None) -> None:
    """Write their files, or `only` these, into one, as a shared file system is slow with many."""
    names = {folder: f"tree-{n}" for n, folder in enumerate(dict.fromkeys(item.folder for item in packed.staged), 1)}
    roots = [(Path(root), top) for root in packed.roots for top in names if Path(root).is_relative_to(top)]
    index = {
        "ebmend": __version__,
        "staged": [asdict(item) | {"folder": names[item.folder]} for item in packed.staged],
        "roots": [str(names[top] / root.relative_to(top)) for root, top in roots],
    }
    entry, data = tarfile.TarInfo(_INDEX), json.dumps(index).encode()
    entry.size = len(data)
    with (
        fs.replacing(path) as file,
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as archive,
    ):
        archive.addfile(entry, io.BytesIO(data))
        for folder, name in names.items():
            if only is None:
                archive.add(folder, name)
                continue
            for kept in (folder / ".git", *sorted(kept for kept in only if kept.is_relative_to(folder))):
                archive.add(kept, str(name / kept.relative_to(folder)), recursive=False)


def unpack(path: Path, folder: Path) -> PackedPullRequests:
    """Unpack the file into `folder`. It is the bot's own, and its trees were made safe when they were staged."""
    try:
        with tarfile.open(path, "r:gz") as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # since Python 3.11.4
            archive.extractall(folder)
        index = json.loads((folder / _INDEX).read_bytes())
        if index["ebmend"] != __version__:
            raise ValueError(f"it is from ebmend {index['ebmend']}")
        staged = [
            StagedPullRequest(**item | {"pull": PullRequest(**item["pull"]), "folder": folder / item["folder"]})
            for item in index["staged"]
        ]
        return PackedPullRequests(staged, [str(folder / root) for root in index["roots"]])
    except (OSError, EOFError, tarfile.TarError, zlib.error, ValueError, LookupError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise EbmendError(f"cannot unpack {path}: {reason}", "let the job read its folder, and check TMPDIR") from error
