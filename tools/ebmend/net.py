"""HTTP with retries and proxies. urllib3 is imported on first use, as most commands never need it."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from ebmend import __version__
from ebmend.errors import EbmendError

if TYPE_CHECKING:
    import urllib3

DownloadCallback = Callable[[int, int | None], None]

_CHUNK = 1 << 18
_MOST_REDIRECTS = 10
_LONGEST_WAIT = 60
_WORTH_ANOTHER_ROUND = 1 << 20
LARGEST_REPLY = 128 << 20
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}


class NetError(EbmendError):
    """A request that failed. The message holds no password."""


class NoAnswerError(NetError):
    """A request that got no whole answer. `sent` is false if the server cannot have seen it."""

    def __init__(self, message: str, hint: str | None = None, sent: bool = True) -> None:
        super().__init__(message, hint)
        self.sent = sent


class _PassingError(Exception):
    """A failure that may be gone on the next attempt."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class _Body(NamedTuple):
    url: str
    start: int
    """Where in the file it starts."""
    total: int | None
    version: str | None
    """What tells the server that the rest of this very file is meant."""
    chunks: Iterator[bytes]


def without_password(url: str) -> str:
    """Return the URL as a message may show it."""
    scheme, separator, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    port = authority.rpartition("]")[2].partition(":")[2]
    if "@" not in authority and port and not port.isdecimal():  # not a port, but a password with a slash in it
        return f"{scheme}{separator}{rest.rpartition('@')[2]}"
    return f"{scheme}{separator}{authority.rpartition('@')[2]}{slash}{path}"


def _credentials(url: str) -> str | None:
    parts = urlsplit(url)
    return f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None


def _explained(error: Exception, url: str) -> NetError:
    """One of urllib3's errors, in the user's terms. It names the URL only if the fault lies there."""
    from urllib3 import exceptions

    if isinstance(error, ValueError):
        return NetError(f"{without_password(url)}: not a valid URL, or not a valid proxy setting")
    if isinstance(error, exceptions.NameResolutionError):
        return NoAnswerError("the host name is not known", sent=False)
    if isinstance(error, exceptions.SSLError):
        return NoAnswerError(str(error))
    if isinstance(error, exceptions.ProxyError):
        return NoAnswerError("the proxy cannot be reached, or refused")
    if isinstance(error, exceptions.ConnectTimeoutError):
        return NoAnswerError("cannot connect", sent=False)
    return NoAnswerError("timed out" if isinstance(error, exceptions.TimeoutError) else "the connection broke")


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,18}", text) else None


@dataclass(frozen=True, slots=True)
class HttpClient:
    """Fetches URLs through the proxies that `http_proxy`, `https_proxy` and `no_proxy` name."""

    attempts: int = 4
    backoff: float = 0.5
    timeout: float = 30
    ca_file: str | None = None
    proxy: str | None = None
    accept: str | None = None
    """The `Accept` header of downloads."""

    def download(
        self, url: str, sink: BinaryIO, *, limit: int, progress: DownloadCallback | None = None, verified: bool = False
    ) -> str:
        """Write the body to `sink`, and return the URL that gave it.

        After a passing fault it goes on where it stopped, if the server can tell that its file is still the same.
        `verified` says that the caller checks the content: then it always goes on, also from what `sink` already has.
        """
        failures, most, version = 0, 0, None
        while True:
            have = sink.seek(0, os.SEEK_END) if verified or version else 0
            try:
                with self._open(url, have, version) as body:
                    version = body.version or (version if body.start else None)
                    sink.seek(body.start)
                    sink.truncate()
                    for chunk in body.chunks:
                        if max(sink.tell() + len(chunk), body.total or 0) > limit:
                            raise NetError(f"{without_password(url)}: larger than the limit of {limit >> 20} MiB")
                        sink.write(chunk)
                        if progress:
                            progress(sink.tell(), body.total)
                if sink.tell() < (body.total or 0):
                    raise _PassingError("the connection broke")
                return body.url
            except _PassingError as error:
                # A link that breaks now and then still brings a large file in the end.
                has_gained = (verified or version) and sink.tell() >= max(have, most) + _WORTH_ANOTHER_ROUND
                failures, most = 1 if has_gained else failures + 1, max(most, sink.tell())
                if failures >= self.attempts:
                    raise NetError(f"{without_password(url)}: {error} ({failures} attempts)") from error
                time.sleep(min(_LONGEST_WAIT, max(error.wait, self.backoff * 2 ** (failures - 1))))

    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> tuple[int, dict[str, str], bytes]:
        """One request, with no retry and no redirect. Return the status, the headers in lower case, and the body."""
        from urllib3 import exceptions

        headers = {"User-Agent": f"ebmend/{__version__}", "Accept-Encoding": "gzip", **headers}
        data = bytearray()
        try:
            with self._pool(url) as pool:
                reply = pool.request(
                    method, url, body=body, headers=headers, timeout=self.timeout, retries=False, preload_content=False
                )
                with contextlib.closing(reply):
                    for chunk in reply.stream(_CHUNK):
                        data += chunk
                        if len(data) > LARGEST_REPLY:
                            limit = f"the limit of {LARGEST_REPLY >> 20} MiB"
                            raise NetError(f"{without_password(url)}: the answer is larger than {limit}")
        except (exceptions.HTTPError, ValueError) as error:
            raise _explained(error, url) from error
        return reply.status, {name.lower(): value for name, value in reply.headers.items()}, bytes(data)

    def _open(self, url: str, start: int, version: str | None) -> contextlib.AbstractContextManager[_Body]:
        scheme = url.partition(":")[0].lower()
        if scheme in ("http", "https"):
            return self._open_http(url, start, version)
        if scheme in ("ftp", "file"):
            return self._open_plain(url)
        raise NetError(f"{without_password(url)}: not an http, https, ftp or file URL")

    @contextlib.contextmanager
    def _open_plain(self, url: str) -> Iterator[_Body]:
        import urllib.request

        try:
            parts = urlsplit(url)
            if parts.scheme == "file" and os.path.exists(path := unquote(parts.path)) and not os.path.isfile(path):
                raise NetError(f"{url}: not a regular file")  # a device has no end, and a pipe may never open
            reply = urllib.request.urlopen(url, timeout=self.timeout)
        except (OSError, ValueError, EOFError) as error:
            raise NetError(f"{without_password(url)}: {getattr(error, 'reason', error)}") from error

        def read() -> bytes:
            try:
                return bytes(reply.read(_CHUNK))
            except OSError as error:  # not to be taken for a fault of the disk that is written to
                raise _PassingError("the connection broke") from error

        with reply:
            yield _Body(url, 0, _number(reply.headers.get("Content-Length")), None, iter(read, b""))

    @contextlib.contextmanager
    def _open_http(self, url: str, start: int, version: str | None) -> Iterator[_Body]:
        from urllib3 import exceptions

        shown = without_password(url)
        try:
            final_url, reply, start = self._request_from(url, start, version)
            with contextlib.closing(reply):
                if reply.status in _WORTH_RETRYING:
                    raise _PassingError(f"HTTP {reply.status}", _number(reply.headers.get("Retry-After")) or 0)
                if reply.status != (206 if start else 200):
                    raise NetError(f"{shown}: HTTP {reply.status}")
                length, tag = _number(reply.headers.get("Content-Length")), reply.headers.get("ETag")
                total = _number(reply.headers["Content-Range"].rpartition("/")[2]) if start else length
                # A weak tag does not promise the same bytes, and where there is a tag no date may be sent.
                version = reply.headers.get("Last-Modified") if tag is None else None if tag[:2] == "W/" else tag
                # Some servers label a .tar.gz as gzip-encoded; decoding it would change its checksum.
                yield _Body(final_url, start, total, version, reply.stream(_CHUNK, decode_content=False))
        except (exceptions.NameResolutionError, exceptions.SSLError) as error:
            raise NetError(f"{shown}: {_explained(error, url)}") from error
        except ValueError as error:
            raise _explained(error, url) from error
        except exceptions.HTTPError as error:
            raise _PassingError(_explained(error, url).message) from error

    def _request_from(self, url: str, start: int, version: str | None) -> tuple[str, "urllib3.BaseHTTPResponse", int]:
        """Ask for the rest of a file, and for all of it if that is not to be had. Also return where the body starts."""
        if start:
            final_url, reply = self._follow(
                url, {"Range": f"bytes={start}-", **({"If-Range": version} if version else {})}
            )
            if reply.status not in (206, 416):
                return final_url, reply, 0
            if reply.status == 206 and reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                return final_url, reply, start
            reply.close()
        return *self._follow(url, {}), 0

    def _follow(self, url: str, more: Mapping[str, str]) -> tuple[str, "urllib3.BaseHTTPResponse"]:
        """Follow redirects here, since each hop has its own proxy and only the first host gets the password."""
        import urllib3

        urlsplit(url).port  # noqa: B018 (raises for a password with a bare slash, which would be taken for a host)
        first = without_password(url)
        origin, credentials = urlsplit(first)[:2], _credentials(url)
        more = {**more, "Accept": self.accept} if self.accept else more
        for _ in range(_MOST_REDIRECTS):
            url = without_password(url)
            headers: Mapping[str, str] = urllib3.make_headers(
                user_agent=f"ebmend/{__version__}", basic_auth=credentials if urlsplit(url)[:2] == origin else None
            )
            reply = self._pool(url).request(
                "GET", url, headers={**headers, **more}, timeout=self.timeout, retries=False, preload_content=False
            )
            location = reply.get_redirect_location()
            if not location:
                return url, reply
            reply.close()
            url = urljoin(url, location)
        raise NetError(f"{first}: too many redirects")

    def _pool(self, url: str) -> "urllib3.PoolManager":
        import urllib.request

        import urllib3

        ca_file = self.ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        parts, proxies = urlsplit(url), urllib.request.getproxies()
        proxy = self.proxy or proxies.get(parts.scheme) or proxies.get("all")
        if not proxy or urllib.request.proxy_bypass(parts.netloc):
            return urllib3.PoolManager(ca_certs=ca_file)
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        headers = urllib3.make_headers(proxy_basic_auth=_credentials(proxy))
        return urllib3.ProxyManager(without_password(proxy), proxy_headers=headers, ca_certs=ca_file)
