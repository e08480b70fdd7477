"""The secrets that an environment holds, in all the ways in which a program may print them or a part of them."""

import base64
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from html import escape
from urllib.parse import quote, quote_plus, unquote

from ebmend.masking.patterns import HARMLESS_VALUES, HEADER_FOR_SITE, MASK, URL_PASSWORD, masked_at

_ENDINGS = "(?<!BY)PASS|PASSWD|PASSWORD|PASSPHRASE|SECRET|TOKEN|KEY|CREDENTIAL|CREDS|COOKIE|LICENSE|LICENCE|WEBHOOK"
_SECRET_NAME = re.compile(
    rf"(?:{_ENDINGS})S?\d*(?:_|$)|(?:^|_)(?:AUTH|AUTHORIZATION|PAT|JWT|DSN|PW)(?:_|$)|_PWD(?:_|$)|(?:^|_)PIN$", re.I
)
_HEADERS = "EASYBUILD_HTTP_HEADER_FIELDS_URLPAT"
_SEPARATORS = (r"[:,;\s]+", r"[:,;\s@=]+")
_SHORTEST_PART = 8
_SHORTEST_CUT = 4
# How pytest, unittest and others show that they have shortened a value.
_GAP = rb"(?:\.\.\.|\xe2\x80\xa6|\[\d+ chars\])"
_GAP_AFTER, _GAP_BEFORE = re.compile(_GAP), re.compile(_GAP + rb"\Z")
_MARKUP_WORDS = (
    b"xml version encoding utf-8 UTF-8 CDATA quot apos testsuites testcase classname failures errors skipped"
    b" system-out system-err properties property message type time status rerunFailure flakyFailure"
)
_OUTSIDE_MARKUP = rb"(?<![<&])(?<!</)(?<!<[?])(?<!<!\[)%s(?!=[\"'])"


def is_secret_name(name: str) -> bool:
    """Say whether a variable of this name is taken to hold a secret."""
    if name.startswith(("EBROOT", "EBVERSION", "EBDEVEL")):
        return False
    return bool(_SECRET_NAME.search(name)) or name == _HEADERS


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


def _is_opaque(text: bytes) -> bool:
    """Say whether this is unlikely to turn up by chance, as a word, a number or the start of a path or URL would."""
    if text.startswith((b"/", b"~/")) or b"://" in text or re.fullmatch(rb"[\d.]{0,15}", text):
        return False
    return (len(text) >= 16 and b" " not in text) or not re.fullmatch(rb"[A-Za-z][a-z ._-]*|[A-Z_-]*", text)


def _parts(value: str) -> Iterator[str]:
    """Yield the items of a list, such as the servers in LM_LICENSE_FILE, which programs print one at a time."""
    if "://" in value:  # all that is secret in a URL is its password, or the long words of its path and query
        words = re.split(r"[/?&=:@]", value.split("/", 3)[-1])
        yield from (word for word in words if re.fullmatch(r"[\w-]{16,}", word))
        return
    for separators in _SEPARATORS:
        for part in re.split(separators, value):
            is_file = part.startswith("/") and not os.path.isdir(part)
            if len(part) >= _SHORTEST_PART and (is_file or _is_opaque(os.fsencode(part))):
                yield part


def _secret_values(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if is_secret_name(name) and not os.path.isdir(value):
            headers = [os.fsdecode(found[2]) for found in HEADER_FOR_SITE.finditer(os.fsencode(value))]
            for text in headers if name == _HEADERS and headers else [value]:
                yield from (text, *_parts(text))
        url = f"://{value}" if name.lower().endswith("_proxy") else value  # a proxy may lack its scheme
        yield from (os.fsdecode(found[2]) for found in URL_PASSWORD.finditer(os.fsencode(url)))


class KnownSecrets:
    """The values of an environment's secret variables, and the passwords in its URLs."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = {
            text for text in _secret_values(environment) if len(text) >= 4 and text.lower() not in HARMLESS_VALUES
        }
        forms = {form for value in values for form in _spellings(value)}
        self._forms = sorted(forms, key=lambda form: (-len(form), form))
        self._long = sorted(raw for raw in map(os.fsencode, values) if len(raw) >= 12)
        texts = sorted((os.fsencode(value).decode(errors="replace") for value in values), key=len, reverse=True)
        self.beyond_ascii = [text for text in texts if not text.isascii()]

    def mask(self, data: bytes) -> bytes:
        """Mask each secret, and each start or end of one that is left after it was shortened."""
        for form in self._forms:
            if len(form) >= 8 and form not in _MARKUP_WORDS:
                data = data.replace(form, MASK)
            elif form in data:  # a short one may be part of any word, and `failure` is also a tag of JUnit's
                word = _OUTSIDE_MARKUP % re.escape(form) if form in _MARKUP_WORDS else re.escape(form)
                data = re.sub(rb"(?<![A-Za-z0-9])%s(?![A-Za-z0-9])" % word, MASK, data)
        return masked_at(data, sorted(span for secret in self._long for span in _cut_copies(data, secret)))


def _occurrences(data: bytes, text: bytes) -> Iterator[int]:
    at = data.find(text)
    while at >= 0:
        yield at
        at = data.find(text, at + len(text))


def _common_start(one: bytes, other: bytes) -> bytes:
    pairs = enumerate(zip(one, other, strict=False))
    return other[: next((at for at, (first, second) in pairs if first != second), len(one))]


def _cut_copies(data: bytes, secret: bytes) -> Iterator[tuple[int, int]]:
    """Yield the spans of the secret's starts and ends: long ones anywhere, and short ones beside a `...`."""
    if not secret.startswith(b"/") and b"://" not in secret:  # many paths and URLs start alike
        for start in _occurrences(data, secret[:_SHORTEST_CUT]):
            piece = _common_start(secret, data[start : start + len(secret)])
            is_cut = len(piece) > _SHORTEST_CUT and _GAP_AFTER.match(data, start + len(piece))
            if is_cut or (len(piece) >= _SHORTEST_PART and _is_opaque(piece)):
                yield start, start + len(piece)
    for at in _occurrences(data, secret[-_SHORTEST_CUT:]):
        end = at + _SHORTEST_CUT
        piece = _common_start(secret[::-1], data[max(end - len(secret), 0) : end][::-1])[::-1]
        start = end - len(piece)
        is_telling = len(piece) >= _SHORTEST_PART and _is_opaque(piece) and not re.search(rb"[./]", piece)
        if is_telling or _GAP_BEFORE.search(data[max(start - 20, 0) : start]):
            yield start, end
