"""Keep secrets out of reports and of the logs that are stored with them."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ebmend import fs

MASK = b"***"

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
_URL_PASSWORD = re.compile(rb"(://[^\s/:@\"'<>]{0,200}:)([^\s/\"'<>]{1,300})(?=@)")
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
        rb"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,8000}\.[\w-]{8,}",
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\sA-Za-z0-9+/=\\:,]|-(?!----)){0,10000}"
        rb"(?:-----END [A-Z ]+-----)?",
    )
]
_OPTIONS = rb"(?:password|passwd|token|secret|api-key)"
_PASS = rb"PASS(?<!BYPASS)(?!=\d{1,5}\b)(?:WD|WORD|PHRASE)?"  # `PASS=12 FAIL=0` counts tests
_AFTER_LABEL = [
    _URL_PASSWORD,
    re.compile(rb"(://)[\w.~%-]{16,300}(?=@)"),  # a token in the place of the user name
    re.compile(rb"(uthorization[\"']?: *[\"']?(?:[Bb]earer |[Bb]asic |[Tt]oken )?)[^\s\"'<>&]{6,}"),
    *(re.compile(rb"(-%s: *)[\w.~+/=-]{8,}" % word) for word in (rb"Token", rb"TOKEN", rb"K(?:ey|EY)")),  # headers
    re.compile(rb"(--(?:\w{1,20}-){0,3}%s[= ][\"']?)[^\s\"'<>&-][^\s\"'<>&]*" % _OPTIONS),
    re.compile(rb"( -%s[= ][\"']?)[^\s\"'<>&-][^\s\"'<>&]*" % _OPTIONS),
    *(
        re.compile(rb"(%s(?:\w{0,20}_)?(?:token|password|secret|key|sig|signature)=)[^\s\"'<>&]+" % start)
        for start in (rb"\?", rb"&")
    ),
    *(
        re.compile(rb"(%s(?:_\w{0,40})?=[\"']?)[^\s\"'<>&$][^\s\"'<>&]*" % word)
        for word in (_PASS, rb"SECRET", rb"TOKEN", rb"_KEY", rb"APIKEY")
    ),
]
# Fields that hold ebmend's own words or numbers, which a secret could only match by chance.
_OWN_FIELDS = {"status", "verdict", "kind", "severity", "rule", "failed_step", "sha256", "started", "logs", "steps"}
_OWN_FIELDS |= {"head_sha", "base_sha", "tree", "state"}


def _is_secret(name: str) -> bool:
    if name.startswith(("EBROOT", "EBVERSION", "EBDEVEL")):
        return False
    return bool(_SECRET_NAME.search(name)) or name == "EASYBUILD_HTTP_HEADER_FIELDS_URLPAT"


def _is_word(value: object) -> bool:
    """Such as a key or a status, which must stay whole even where a secret happens to equal it."""
    return isinstance(value, str) and bool(re.fullmatch(r"[a-z_-]{1,20}", value))


def _spellings(value: str) -> set[str]:
    """The forms in which programs print a value."""
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 8]
    encoded = os.fsencode(value)
    escaped = [
        json.dumps(value)[1:-1],
        repr(value)[1:-1],
        shlex.quote(value).strip("'"),
        escape(value),
        escape(value, False),
    ]
    return {value, *lines, *escaped, quote(encoded, safe=""), quote_plus(encoded), unquote(value)}


class Redactor:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        secrets = [value for name, value in environment.items() if _is_secret(name) and not os.path.isdir(value)]
        for name, value in environment.items():
            is_bare_proxy = name.lower().endswith("_proxy") and "://" not in value
            urls = os.fsencode(f"://{value}" if is_bare_proxy else value)
            secrets += [os.fsdecode(found[2]) for found in _URL_PASSWORD.finditer(urls)]
        forms = {form for value in secrets if value.lower() not in _HARMLESS_VALUES for form in _spellings(value)}
        self._secrets = sorted((os.fsencode(form) for form in forms if len(form) >= 4), key=len, reverse=True)

    def data(self, data: bytes) -> bytes:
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
        return self.data(text.encode(errors="backslashreplace")).decode(errors="replace")

    def document(self, value: Any, *, trusted: bool = True) -> Any:
        """In a document that is not `trusted`, any field and any key may hold anything."""
        if isinstance(value, dict) and not trusted:
            return {
                key if _is_word(key) else self.text(key): item
                if key in _OWN_FIELDS and _is_word(item)
                else self.document(item, trusted=False)
                for key, item in value.items()
            }
        if isinstance(value, dict):
            return {key: item if key in _OWN_FIELDS else self.document(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.document(item, trusted=trusted) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def environment(self) -> dict[str, str | None]:
        """Every variable's name, with its value only if it is on the allow-list."""
        return {
            self.text(name): self.text(value) if _SHOWN.fullmatch(name) and not _is_secret(name) else None
            for name, value in sorted(self._environment.items())
        }

    def copy(self, source: Path, target: Path) -> None:
        with open(source, "rb") as reader, fs.replacing(target) as writer:
            while chunk := reader.read(fs.MIB):
                chunk += reader.readline(16 * fs.MIB)
                if chunk.rfind(b"-----BEGIN ") > chunk.rfind(b"-----END "):  # a key spans lines
                    chunk += reader.read(10_000) + reader.readline(16 * fs.MIB)
                writer.write(self.data(chunk))
