"""Secrets that ebmend was never told: known by their shape, or by the label before them.

A mask never takes in a quote, a bracket or an escape that belongs to the text around it, so that XML, JSON and
Markdown stay well formed.
"""

import re
from collections.abc import Iterator

MASK = b"***"
HARMLESS_VALUES = frozenset(
    {"true", "false", "none", "null", "nil", "yes", "auto", "default", "accept", "disabled", "enabled", "unset"}
)
URL_PASSWORD = re.compile(rb"(://[^\s/:@\"'<>]{0,200}:)([^\s/\"'`<>]{1,300})(?=@)")

# Each pattern starts with fixed text, which the regex engine finds quickly in a log of hundreds of megabytes.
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
        rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\sA-Za-z0-9+/=:,]|\\[\\nr/]|-(?!----)){0,10000}"
        rb"(?:-----END [A-Z ]+-----)?",
    )
]

_QUOTE = rb"""(?:\\?["']|&quot;|&apos;|&#39;)"""
# A quote that is followed by one of these closes something, such as an attribute that ends with a label.
_OPENING = rb"(?:%s(?![\s,:)\]}>]|/>))" % _QUOTE
# A backtick ends a value as a quote does, or masking could take the end off a piece of code in Markdown.
_LETTER = rb"""(?:[^\s"'`<>&\\\0]|\\\\|\\(?![\\"'nrtu]))"""
_CLOSERS = b",;:)]}"
_VALUE = rb"(?:%s|&amp;){1,4000}" % _LETTER
_WORDS = rb"(?:%s|&amp;| (?! *-)){1,4000}" % _LETTER
_OPTIONS = rb"(?:password|passwd|token|secret|api-key)"
_PASS = rb"PASS(?<!BYPASS)(?!=\d{1,5}\b)(?:WD|WORD|PHRASE)?"  # `PASS=12 FAIL=0` counts tests
_AFTER_LABEL = [
    re.compile(rb"(://)([\w.~%-]{16,300})(?=@)"),  # a token in the place of the user name
    re.compile(
        rb"(uthorization%s?: *%s?(?>[Bb]earer |[Bb]asic |[Tt]oken |))(?=\S{6})(%s)" % (_QUOTE, _OPENING, _VALUE)
    ),
    re.compile(rb"(Cookie%s?: *%s?)(?=[\w.-]+=)(%s)" % (_QUOTE, _OPENING, _WORDS)),
    *(re.compile(rb"(-%s: *)([\w.~+/=-]{8,})" % word) for word in (rb"Token", rb"TOKEN", rb"K(?:ey|EY)")),  # headers
    re.compile(rb"(--(?:\w{1,20}-){0,3}%s[= ]%s?)(?!-)(%s)" % (_OPTIONS, _OPENING, _VALUE)),
    re.compile(rb"( -%s[= ]%s?)(?!-)(%s)" % (_OPTIONS, _OPENING, _VALUE)),
    *(
        re.compile(rb"(%s(?:\w{0,20}_)?(?:token|password|secret|key|sig|signature)=)(%s+)" % (start, _LETTER))
        for start in (rb"\?", rb"&(?:amp;)?")
    ),
    *(
        re.compile(rb"(%s(?:_\w{0,40})?=%s?)(?!\$)(%s)" % (word, _OPENING, _VALUE))
        for word in (_PASS, rb"SECRET", rb"TOKEN", rb"_KEY", rb"APIKEY")
    ),
]
# eb's --http-header-fields-urlpat gives a header of any name to the sites that match a pattern: `SITE::Name: value`.
_HEADER_OPTION = re.compile(rb"urlpat[^\n]{0,4000}")
HEADER_FOR_SITE = re.compile(rb"(::[\w-]{1,60}: *)(%s)" % _WORDS)

# These are matched in lower case: `password=x`, `DB_PASSWORD: x`, `"api_token": "x"`, `installationKey = 'x'`.
_NAME_ENDINGS = (rb"pass(?:word|wd|phrase)", rb"secret", rb"token", rb"key")
_ASSIGNMENTS = [
    re.compile(
        rb"%s%s?(?:=| = |: +|:(?=%s)| => )(?:b?(%s)(%s)(?=\1)|b?%s?(%s))"
        % (ending, _QUOTE, _QUOTE, _OPENING, _WORDS, _OPENING, _VALUE)
    )
    for ending in _NAME_ENDINGS
]
_NAME_START = re.compile(rb"[\w.-]*$")
_TELLING_NAME = re.compile(
    rb"pass(?:word|wd|phrase)$|secret$|(?:api|auth|access|refresh|bearer|private|session|hub|lab|hf|bot)[_-]?token$"
    rb"|(?:api|access|secret|private|licen[cs]e|installation|activation|product)[_-]?key$"
)
_EXPRESSION = re.compile(rb"[a-z_][\w.]*[(\[].*|(?:self|args|os|config|settings|options)\.[a-z_.]+|[%*].*", re.S)
_IDENTIFIER = re.compile(rb"[a-z_.]*(?:pass|secret|token|key)[a-z_]*|str|bytes")
_RANDOM = re.compile(rb"(?=.*[a-z])(?=.*\d)[\w+/=.~-]{12,}")


def mask_patterns(data: bytes) -> bytes:
    """Mask whatever has the shape of a secret, or follows a label that announces one."""
    for shape in _SHAPES:
        data = shape.sub(MASK, data)
    data = URL_PASSWORD.sub(rb"\1" + MASK, data)
    data = _HEADER_OPTION.sub(lambda option: HEADER_FOR_SITE.sub(_masked_value, option[0]), data)
    for labelled in _AFTER_LABEL:
        data = labelled.sub(_masked_value, data)
    return masked_at(data, sorted(_assigned_secrets(data.lower())))


def masked_at(data: bytes, spans: list[tuple[int, int]]) -> bytes:
    """Replace each of these spans, which are in order and may overlap, with the mask."""
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [data[done:start], MASK]
        done = max(done, end)
    return b"".join([*pieces, data[done:]]) if pieces else data


def _masked_value(found: re.Match[bytes]) -> bytes:
    value = found[2].rstrip(_CLOSERS + b" ")
    return found[1] + MASK + found[2][len(value) :] if value else found[0]


def _assigned_secrets(lower: bytes) -> Iterator[tuple[int, int]]:
    """Yield the spans of the values that are given to a secret's name, but not those that are source code."""
    for ending, pattern in zip(_NAME_ENDINGS, _ASSIGNMENTS, strict=True):
        for found in pattern.finditer(lower):
            is_quoted = found[1] is not None
            value = found[2] if is_quoted else found[3].rstrip(_CLOSERS)
            word = re.match(rb"[a-z]+", found[0])
            start = _NAME_START.search(lower[max(found.start() - 20, 0) : found.start()])
            name = (start[0] if start else b"") + (word[0] if word else b"")
            if len(value) < 3 or value.decode("latin-1") in HARMLESS_VALUES or value.startswith((b"$", b"%(", b"{")):
                continue
            # `Password: is not set` is a sentence, and `f(password=password)` is source code.
            is_prose = b": " in found[0] and value.isalpha() and lower.startswith(b" ", found.end())
            may_be_code = b" = " in found[0] or not found[0].endswith(value)
            is_code = _EXPRESSION.fullmatch(value) or (may_be_code and _IDENTIFIER.fullmatch(value))
            if _TELLING_NAME.search(name):
                is_secret = is_quoted or not (is_prose or is_code)
            else:  # any lexer has tokens
                is_secret = ending == b"token" and bool(_RANDOM.fullmatch(value)) and not is_code
            if is_secret:
                at = found.start(2 if is_quoted else 3)
                yield at, at + len(value)
