"""Tell the user's own build requests from those in strangers' reports.

Some options run code, so a stored request is repeated in full only if this user made it. Its seal is a keyed hash of
the request. The key is in the data folder, and only the user can read it.
"""

import contextlib
import hmac
import json
import os
from dataclasses import replace
from pathlib import Path

from ebmend import fs
from ebmend.masking import Masker
from ebmend.report.codec import masked, to_json
from ebmend.report.model import BuildRequest

_KEY_NAME = "seal.key"
_KEY_BYTES = 32


def sealed(request: BuildRequest, directory: str, masker: Masker, data_dir: Path) -> BuildRequest:
    """The request as a report stores it: masked, and with a seal unless no key can be had."""
    request = masked(request, masker)
    with contextlib.suppress(OSError):
        _create_key(data_dir / _KEY_NAME)
    return replace(request, seal=_seal(request, masker.text(directory), data_dir))


def is_own(request: BuildRequest, directory: str, data_dir: Path) -> bool:
    """Whether this user made the request in `directory`, and nobody has changed it since."""
    return request.seal is not None and request.seal == _seal(request, directory, data_dir)


def _create_key(file: Path) -> None:
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    partial = fs.partial_name(file)
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(os.urandom(_KEY_BYTES))
        os.link(partial, file)  # fails if another build has just made one
    finally:
        partial.unlink(missing_ok=True)


def _seal(request: BuildRequest, directory: str, data_dir: Path) -> str | None:
    try:
        key = (data_dir / _KEY_NAME).read_bytes()
    except OSError:
        return None
    # Defaults are left out, so that a seal still holds when a later release adds a field.
    defaults = to_json(BuildRequest())
    fields = {
        name: value for name, value in to_json(replace(request, seal=None)).items() if value != defaults.get(name)
    }
    text = json.dumps([directory, fields], sort_keys=True)
    return hmac.new(key, text.encode(), "sha256").hexdigest() if len(key) == _KEY_BYTES else None
