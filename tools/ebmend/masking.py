"""Keep secrets out of reports and of the logs that are stored with them."""

import base64
import itertools
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ebmend import fs

MASK = b"***"

_CHUNK = 4 * fs.MIB
_REACH = 32 * 1024
"""No longer secret is sure to be masked where two chunks of a file meet."""
_BATCH = 500

_ENDINGS = "(?<!BY)PASS|PASSWD|PASSWORD|PASSPHRASE|SECRET|TOKEN|KEY|CREDENTIAL|CREDS|COOKIE|LICENSE|LICENCE|WEBHOOK"
_SECRET_NAME = re.compile(
    rf"(?:{_ENDINGS})S?\d*(?:_|$)|(?:^|_)(?:AUTH|AUTHORIZATION|PAT|JWT|DSN|PW)(?:_|$)|_PWD(?:_|$)|(?:^|_)PIN$", re.I
)
_SHOWN = re.compile(
    r"EASYBUILD_\w+|EB(ROOT|VERSION)\w+|EB_PYTHON|LOADEDMODULES|MODULEPATH|LMOD_VERSION|(LD_LIBRARY_|LIBRARY_|PYTHON|C)?PATH"
    r"|LANG|LC_\w+|TZ|TMPDIR|CC|CXX|FC|(C|CXX|CPP|F|LD|MAKE)FLAGS|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES"
    r"|SLURM_(JOB_ID|JOB_PARTITION|CLUSTER_NAME|CPUS_ON_NODE|CPUS_PER_TASK|MEM_PER_NODE|MEM_PER_CPU|NTASKS|GPUS_ON_NODE)"
)
_HARMLESS_VALUES = {"true", "false", "none", "null", "yes", "auto", "default", "accept", "disabled", "enabled"}
_URL_PASSWORD = re.compile(rb"(://[^\s/:@\"'<>]{0,200}:)([^\s/\"'`<>]{1,300})(?=@)")
# Each starts with fixed text, which the regex engine finds quickly in a log of hundreds of megabytes.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        rb"gh[pousr]_[A-Za-z0-9]{20,}",
        rb"github_pat_\w{20,}",
        rb"glpat-[\w-]{20,}",
        rb"xox[abeprs]-[\w-]{10,}",
        rb"pypi-AgE[\w-]{30,}",
        rb"hf_[A-Za-z0-9]{30,}",
        rb"npm_[A-Za-z0-9]{36}",
        rb"sk-(?<![\w-]sk-)[\w-]{32,}",
        rb"AIza[\w-]{35}",
        rb"A[KS]IA[0-9A-Z]{16}",
        rb"eyJ(?>(?:(?!eyJ)[\w-]){1,2000})\.eyJ[\w-]{8,8000}+\.[\w-]{8,}",
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\sA-Za-z0-9+/=\\:,]|-(?!----)){0,10000}"
        rb"(?:-----END [A-Z ]+-----)?",
    )
]
_OPTIONS = rb"(?:password|passwd|token|secret|api-key)"
_PASS = rb"PASS(?<!BYPASS)(?!=\d{1,5}\b)(?:WD|WORD|PHRASE)?"  # `PASS=12 FAIL=0` counts tests
# A backtick ends a value as a quote does, or masking could take the end off a piece of code in Markdown.
_VALUE = rb"[^\s\"'`<>&]"
_AFTER_LABEL = [
    _URL_PASSWORD,
    re.compile(rb"(://)[\w.~%-]{16,300}(?=@)"),  # a token in the place of the user name
    re.compile(rb"(uthorization[\"']?: *[\"']?(?>[Bb]earer |[Bb]asic |[Tt]oken |))%s{6,}" % _VALUE),
    *(re.compile(rb"(-%s: *)[\w.~+/=-]{8,}" % word) for word in (rb"Token", rb"TOKEN", rb"K(?:ey|EY)")),  # headers
    re.compile(rb"(--(?:\w{1,20}-){0,3}%s[= ][\"']?)(?!-)%s+" % (_OPTIONS, _VALUE)),
    re.compile(rb"( -%s[= ][\"']?)(?!-)%s+" % (_OPTIONS, _VALUE)),
    *(
        re.compile(rb"(%s(?:\w{0,20}_)?(?:token|password|secret|key|sig|signature)=)%s+" % (start, _VALUE))
        for start in (rb"\?", rb"&")
    ),
    *(
        re.compile(rb"(%s(?:_\w{0,40})?=[\"']?)(?!\$)%s+" % (word, _VALUE))
        for word in (_PASS, rb"SECRET", rb"TOKEN", rb"_KEY", rb"APIKEY")
    ),
]
# Fields that hold ebmend's own words or numbers, which a secret could only match by chance, and the form of each.
_WORD = re.compile(r"[a-z_-]{1,20}(?:256|\.log)?")
_OWN_FIELDS = {
    **dict.fromkeys(("status", "verdict", "kind", "severity", "rule", "failed_step", "effect", "tree", "state"), _WORD),
    **dict.fromkeys(("head_sha", "base_sha", "sha256"), re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")),
    "started": re.compile(r"[0-9]{4}-[0-9T:.+Z-]{14,28}"),
}
_OWN_PARTS = ("logs", "steps")
# Four or more letters in UTF-16 of either byte order. A log may have it throughout, or from one command only.
_WIDE = re.compile(rb"([^\0](?>(?:\0[^\0]){3,}))")
_LOG_PATH = re.compile(rf"(builds/[0-9]{{1,6}}-)([^/]*)(/{_WORD.pattern})")


def _is_secret(name: str) -> bool:
    if name.startswith(("EBROOT", "EBVERSION", "EBDEVEL")):
        return False
    return bool(_SECRET_NAME.search(name)) or name == "EASYBUILD_HTTP_HEADER_FIELDS_URLPAT"


def _spellings(value: str) -> set[bytes]:
    """The forms in which programs print a value."""
    raw = os.fsencode(value)
    value = raw.decode(errors="surrogateescape")  # as in a UTF-8 locale, whichever ebmend has
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 8]
    escaped = [json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1], repr(raw)[2:-1]]
    escaped += [shlex.quote(value).strip("'"), escape(value), escape(value, False)]
    in_urls = [quote_plus(raw), *(quote(raw, safe=safe) for safe in ("", "/", "!*'()"))]
    in_urls += [re.sub("%..", lambda code: code[0].lower(), form) for form in in_urls]
    texts = {value, *lines, *escaped, *in_urls, *unquote(value).split("\0")}
    forms = {text.encode(errors=way) for text in texts for way in ("surrogateescape", "backslashreplace")}
    return {form for form in forms if len(form) >= 4} | {form for form in _encodings(raw) if len(form) >= 8}


def _encodings(raw: bytes) -> Iterator[bytes]:
    """Within a longer text, such as `user:password`, base64 spells the same bytes in one of three ways."""
    whole = base64.b64encode(raw)
    forms = [whole, whole.rstrip(b"="), *base64.encodebytes(raw).split()]
    for shift in range(3):
        # The first and the last letter may have bits of its neighbours.
        forms.append(base64.b64encode(bytes(shift) + raw)[(shift * 8 + 5) // 6 : (shift + len(raw)) * 8 // 6])
    for form in forms:
        yield from (form, form.replace(b"+", b"-").replace(b"/", b"_"))
    yield raw.hex().encode()


class Masker:
    """Replaces the secrets of an environment, and whatever looks like a secret, with `***`."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        secrets = [value for name, value in environment.items() if _is_secret(name) and not os.path.isdir(value)]
        for name, value in environment.items():
            is_bare_proxy = name.lower().endswith("_proxy") and "://" not in value
            urls = os.fsencode(f"://{value}" if is_bare_proxy else value)
            secrets += [os.fsdecode(found[2]) for found in _URL_PASSWORD.finditer(urls)]
        secrets = [value for value in secrets if len(value) >= 4 and value.lower() not in _HARMLESS_VALUES]
        forms = {form for value in secrets for form in _spellings(value)}
        self._secrets = sorted(forms, key=lambda form: (-len(form), form))
        texts = sorted((os.fsencode(value).decode(errors="replace") for value in secrets), key=len, reverse=True)
        self._beyond_ascii = [text for text in texts if not text.isascii()]

    def data(self, data: bytes) -> bytes:
        """Mask bytes."""
        for secret, encoding in itertools.product(self._beyond_ascii, ("utf-16-le", "utf-16-be")):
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
        for secret in self._secrets:
            if len(secret) >= 8:
                data = data.replace(secret, MASK)
            elif secret in data:  # a short one may be part of any word
                data = re.sub(rb"(?<![A-Za-z0-9])%s(?![A-Za-z0-9])" % re.escape(secret), MASK, data)
        for shape in _SHAPES:
            data = shape.sub(MASK, data)
        for labelled in _AFTER_LABEL:
            data = labelled.sub(rb"\1" + MASK, data)
        return data

    def text(self, text: str) -> str:
        """Mask text."""
        return self.data(text.encode(errors="backslashreplace")).decode(errors="replace")

    def document(self, value: Any, *, trusted: bool = True) -> Any:
        """In a document that is not `trusted`, any field and any key may hold anything."""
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
            self.text(name): self.text(value) if _SHOWN.fullmatch(name) and not _is_secret(name) else None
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
