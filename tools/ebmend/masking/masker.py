"""Mask texts, JSON documents and files of any size."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ebmend import fs
from ebmend.masking.known import KnownSecrets, is_secret_name
from ebmend.masking.patterns import MASK, mask_patterns

_CHUNK = 4 * fs.MIB
_REACH = 32 * 1024
"""No longer secret is sure to be masked where two chunks of a file meet."""
_BATCH = 500

_SHOWN = re.compile(
    r"EASYBUILD_\w+|EB(ROOT|VERSION)\w+|EB_PYTHON|LOADEDMODULES|MODULEPATH|LMOD_VERSION|(LD_LIBRARY_|LIBRARY_|PYTHON|C)?PATH"
    r"|LANG|LC_\w+|TZ|TMPDIR|CC|CXX|FC|(C|CXX|CPP|F|LD|MAKE)FLAGS|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES"
    r"|SLURM_(JOB_ID|JOB_PARTITION|CLUSTER_NAME|CPUS_ON_NODE|CPUS_PER_TASK|MEM_PER_NODE|MEM_PER_CPU|NTASKS|GPUS_ON_NODE)"
)
# Fields that hold ebmend's own words or numbers, which a secret could only match by chance, and the form of each.
_WORD = re.compile(r"[a-z_-]{1,20}(?:256|\.log)?")
_OWN_FIELDS = {
    **dict.fromkeys(
        ("status", "verdict", "kind", "severity", "rule", "failed_step", "effect", "tree", "state", "tests_run"), _WORD
    ),
    **dict.fromkeys(("head_sha", "base_sha", "sha256"), re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")),
    "started": re.compile(r"[0-9]{4}-[0-9T:.+Z-]{14,28}"),
}
_OWN_PARTS = ("logs", "steps", "skipped_steps")
# Four or more letters in UTF-16 of either byte order. A log may have it throughout, or from one command only.
_WIDE = re.compile(rb"([^\0](?>(?:\0[^\0]){3,}))")
_LOG_PATH = re.compile(rf"(builds/[0-9]{{1,6}}-)([^/]*)(/{_WORD.pattern})")


class Masker:
    """Replaces the secrets of an environment, and whatever looks like a secret, with `***`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._known = KnownSecrets(environment)

    def data(self, data: bytes) -> bytes:
        """Mask bytes."""
        for secret, encoding in itertools.product(self._known.beyond_ascii, ("utf-16-le", "utf-16-be")):
            data = data.replace(secret.encode(encoding), MASK.decode().encode(encoding))
        return self._narrow(self._wide(data) if b"\0" in data else data)

    def _wide(self, data: bytes) -> bytes:
        """Mask the stretches of UTF-16 as if they had no zero bytes. They stay UTF-16."""
        parts = _WIDE.split(data)
        stretches = [part[::2] for part in parts[1::2]]
        # One look at all is far quicker than one at each, and nothing that is masked reaches past these two bytes.
        masked = self._narrow(b"".join(stretch + b"\n\0" for stretch in stretches)).split(b"\0")
        for number, stretch in enumerate(stretches):
            if (text := masked[number].removesuffix(b"\n")) != stretch:
                parts[2 * number + 1] = text.decode("latin-1").encode("utf-16-le")[:-1]
        return b"".join(parts)

    def _narrow(self, data: bytes) -> bytes:
        return mask_patterns(self._known.mask(data))

    def text(self, text: str) -> str:
        """Mask text."""
        return self.data(text.encode(errors="backslashreplace")).decode(errors="replace")

    def document(self, value: Any, *, trusted: bool = True) -> Any:
        """Mask the texts in a JSON value.

        ebmend's own fields are spared; unless it is `trusted`, only if they have the right form.
        """
        if isinstance(value, dict) and not trusted:
            return {key if _WORD.fullmatch(key) else self.text(key): self._field(key, value[key]) for key in value}
        if isinstance(value, dict):
            return {
                key: item if key in _OWN_FIELDS or key in _OWN_PARTS else self.document(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            if all(isinstance(item, str) for item in value):
                return list(self._texts(value))
            return [self.document(item, trusted=trusted) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _field(self, key: str, value: Any) -> Any:
        """What has the form of ebmend's own must stay whole, even where a password happens to be `failed` or `2026`."""
        if key == "skipped_steps" and isinstance(value, list) and all(_WORD.fullmatch(str(step)) for step in value):
            return value
        if isinstance(value, str):
            if key in _OWN_FIELDS and _OWN_FIELDS[key].fullmatch(value):
                return value
            if log := _LOG_PATH.fullmatch(value):
                return log[1] + self.text(log[2]) + log[3]
        return self.document(value, trusted=False)

    def _texts(self, texts: Sequence[str]) -> Iterator[str]:
        """Few of many tests have a secret in their name, and one look at a batch is far quicker than one at each."""
        for start in range(0, len(texts), _BATCH):
            joined = "\n".join(batch := texts[start : start + _BATCH])
            yield from batch if self.text(joined) == joined else map(self.text, batch)

    def environment(self) -> dict[str, str | None]:
        """Every variable's name, with its value only if it is on the allow-list."""
        return {
            self.text(name): self.text(value) if _SHOWN.fullmatch(name) and not is_secret_name(name) else None
            for name, value in sorted(self._environment.items())
        }

    def copy(self, source: Path, target: Path) -> None:
        """Copy a file of any size, masked."""
        with open(source, "rb") as reader, fs.replacing(target) as writer:
            rest = b""
            while chunk := reader.read(_CHUNK):
                data = rest + chunk
                cut = self._cut(data) if len(chunk) == _CHUNK else len(data)
                writer.write(self.data(data[:cut]))
                rest = data[cut:]
            writer.write(self.data(rest))

    def _cut(self, data: bytes) -> int:
        """A place near the end that is within no secret. A line's end will not do: a key has many, a log maybe none."""
        start = max(len(data) - 4 * _REACH, 0)
        whole = self.data(data[start:])
        for cut in range(len(data) - _REACH, start + _REACH, -4099):
            if self.data(data[start:cut]) + self.data(data[cut:]) == whole:
                break
        return cut
