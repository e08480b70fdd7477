"""Compile errors that mean a standard header is not included, and which one it is."""

import re
from typing import NamedTuple

from ebmend.report.model import Cause

_C = {
    "assert.h": "assert",
    "ctype.h": "isalnum isalpha isdigit islower isprint isspace isupper isxdigit tolower toupper",
    "errno.h": "errno",
    "float.h": "DBL_EPSILON DBL_MAX DBL_MIN FLT_EPSILON FLT_MAX FLT_MIN",
    "inttypes.h": "PRId32 PRId64 PRIu32 PRIu64 PRIx64",
    "limits.h": "CHAR_BIT INT_MAX INT_MIN LLONG_MAX LONG_MAX LONG_MIN UINT_MAX ULONG_MAX",
    "math.h": "ceil cos exp fabs floor isinf isnan log log10 pow round sin sqrt",
    "stdarg.h": "va_end va_list va_start",
    "stddef.h": "NULL offsetof ptrdiff_t size_t",
    "stdint.h": "int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t intmax_t"
    " uintmax_t uint_fast32_t uint_least8_t INT32_MAX INT64_MAX UINT32_MAX UINT64_MAX SIZE_MAX",
    "stdio.h": "EOF FILE fclose fflush fopen fprintf fputs perror printf puts snprintf sprintf sscanf stderr stdout",
    "stdlib.h": "abort atof atoi atol calloc exit free getenv malloc qsort rand realloc srand strtod strtol strtoul",
    "string.h": "memcmp memcpy memmove memset strcat strchr strcmp strcpy strdup strerror strlen strncmp"
    " strncpy strstr",
    "time.h": "clock_t localtime strftime time time_t",
}
_POSIX = {
    "strings.h": "bzero strcasecmp strncasecmp",
    "sys/time.h": "gettimeofday",
    "unistd.h": "getcwd getopt getpid isatty optarg optind sleep unlink usleep",
}
_CPP = {
    "algorithm": "all_of any_of copy copy_if count_if find find_if for_each lower_bound max max_element min min_element"
    " none_of remove_if reverse shuffle sort stable_sort transform unique upper_bound",
    "array": "array",
    "atomic": "atomic",
    "chrono": "chrono",
    "condition_variable": "condition_variable",
    "functional": "bind function",
    "iomanip": "setfill setprecision setw",
    "iostream": "cerr cin cout",
    "iterator": "back_inserter",
    "limits": "numeric_limits",
    "map": "map",
    "memory": "make_shared make_unique shared_ptr unique_ptr weak_ptr",
    "mutex": "lock_guard mutex unique_lock",
    "numeric": "accumulate inner_product iota",
    "optional": "nullopt optional",
    "set": "set",
    "stdexcept": "invalid_argument length_error logic_error out_of_range runtime_error",
    "string": "string to_string",
    "string_view": "string_view",
    "thread": "this_thread thread",
    "tuple": "make_tuple tie tuple",
    "unordered_map": "unordered_map",
    "unordered_set": "unordered_set",
    "utility": "exchange forward move pair",
    "vector": "vector",
}
_Q = "['‘’\"]"  # noqa: RUF001
_PLACE = re.compile(r"(\S.*?):\d+:(?:\d+:)? (?:fatal )?error: ")
_IN_STD = re.compile(
    rf"{_Q}(\w+){_Q} (?:is not a member of|in namespace) {_Q}std{_Q}|{_Q}std::(\w+){_Q} has not been declared"
    rf"|no (?:member|type|template) named {_Q}(\w+){_Q} in namespace {_Q}std{_Q}"
)
_BARE = re.compile(
    rf"{_Q}(\w+){_Q} (?:does not name a type|was not declared|has not been declared|undeclared)"
    rf"|(?:unknown type name|undeclared identifier|(?:implicit declaration of|call to undeclared)[a-z -]* function)"
    rf" {_Q}(\w+){_Q}"
)


class MissingInclude(NamedTuple):
    """A file that uses a standard name without its header."""

    file: str
    """As the compiler named it."""
    identifier: str
    header: str


def _header_with(identifier: str, headers: dict[str, str]) -> str | None:
    return next((header for header, names in headers.items() if identifier in names.split()), None)


def missing_include(cause: Cause) -> MissingInclude | None:
    """The header comes from the tables here, never from the log."""
    if not (place := _PLACE.match(cause.headline)):
        return None
    if found := _IN_STD.search(cause.headline):
        identifier = next(filter(None, found.groups()))
        in_c = _header_with(identifier, _C)
        header = _header_with(identifier, _CPP) or (in_c and f"c{in_c.removesuffix('.h')}")
    elif found := _BARE.search(cause.headline):
        identifier = next(filter(None, found.groups()))
        header = _header_with(identifier, _C | _POSIX)  # unlike <cstdint>, this surely declares it outside `std`
    else:
        return None
    return MissingInclude(place[1], identifier, header) if header else None
