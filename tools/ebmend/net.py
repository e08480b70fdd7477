"""HTTP with retries and proxies. urllib3 is imported on first use, as most commands never need it."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urljoin, urlsplit

from ebmend import __version__
from ebmend.errors import EbmendError

if TYPE_CHECKING:
    import urllib3

Progress = Callable[[int, int | None], None]

_CHUNK = 1 << 18
_MOST_REDIRECTS = 10
_LONGEST_WAIT = 60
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


def without_password(url: str) -> str:
    scheme, separator, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    port = authority.rpartition("]")[2].partition(":")[2]
    if "@" not in authority and port and not port.isdecimal():  # not a port, but a password with a slash in it
        return f"{scheme}{separator}{rest.rpartition('@')[2]}"
    return f"{scheme}{separator}{authority.rpartition('@')[2]}{slash}{path}"


def _credentials(url: str) -> str | None:
    parts = urlsplit(url)
    return f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else None


@dataclass(frozen=True, slots=True)
class Client:
    """Fetches URLs through the proxies that `http_proxy`, `https_proxy` and `no_proxy` name."""

    attempts: int = 4
    backoff: float = 0.5
    timeout: float = 30
    ca_file: str | None = None
    proxy: str | None = None

    def download(self, url: str, sink: BinaryIO, *, limit: int, progress: Progress | None = None) -> str:
        """Write the body to `sink`, starting over after a passing fault. Return the URL that gave it."""
        for attempt in range(1, self.attempts + 1):
            sink.seek(0)
            sink.truncate()
            try:
                with self._open(url) as (final_url, total, chunks):
                    for chunk in chunks:
                        sink.write(chunk)
                        if max(sink.tell(), total or 0) > limit:
                            raise NetError(f"{without_password(url)}: larger than the limit of {limit >> 20} MiB")
                        if progress:
                            progress(sink.tell(), total)
                return final_url
            except _PassingError as error:
                if attempt == self.attempts:
                    raise NetError(f"{without_password(url)}: {error} ({attempt} attempts)") from error
                time.sleep(min(_LONGEST_WAIT, max(error.wait, self.backoff * 2 ** (attempt - 1))))
        raise ValueError("a client needs at least one attempt")

    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None
    ) -> tuple[int, dict[str, str], bytes]:
        """One request, with no retry and no redirect. Return the status, the headers in lower case, and the body."""
        from urllib3 import exceptions

        headers = {"User-Agent": f"ebmend/{__version__}", "Accept-Encoding": "gzip", **headers}
        try:
            with self._pool(url) as pool:
                reply = pool.request(method, url, body=body, headers=headers, timeout=self.timeout, retries=False)
        except exceptions.NameResolutionError as error:
            raise NoAnswerError("the host name is not known", sent=False) from error
        except exceptions.SSLError as error:
            raise NoAnswerError(str(error)) from error
        except (exceptions.LocationValueError, ValueError) as error:
            raise NetError(f"{without_password(url)}: not a valid URL, or not a valid proxy setting") from error
        except exceptions.ProxyError as error:
            raise NoAnswerError("the proxy cannot be reached, or refused") from error
        except exceptions.ConnectTimeoutError as error:
            raise NoAnswerError("cannot connect", sent=False) from error
        except exceptions.TimeoutError as error:
            raise NoAnswerError("timed out") from error
        except exceptions.HTTPError as error:
            raise NoAnswerError("the connection broke") from error
        return reply.status, {name.lower(): value for name, value in reply.headers.items()}, reply.data

    def _open(self, url: str) -> contextlib.AbstractContextManager[tuple[str, int | None, Iterator[bytes]]]:
        scheme = url.partition(":")[0].lower()
        if scheme in ("http", "https"):
            return self._open_http(url)
        if scheme in ("ftp", "file"):
            return self._open_plain(url)
        raise NetError(f"{without_password(url)}: not an http, https, ftp or file URL")

    @contextlib.contextmanager
    def _open_plain(self, url: str) -> Iterator[tuple[str, int | None, Iterator[bytes]]]:
        import urllib.request

        try:
            reply = urllib.request.urlopen(url, timeout=self.timeout)
        except (OSError, ValueError) as error:
            raise NetError(f"{without_password(url)}: {getattr(error, 'reason', error)}") from error

        def read() -> bytes:
            try:
                return bytes(reply.read(_CHUNK))
            except OSError as error:  # not to be taken for a fault of the disk that is written to
                raise _PassingError("the connection broke") from error

        with reply:
            yield url, None, iter(read, b"")

    @contextlib.contextmanager
    def _open_http(self, url: str) -> Iterator[tuple[str, int | None, Iterator[bytes]]]:
        from urllib3 import exceptions

        shown = without_password(url)
        try:
            url, reply = self._follow(url)
            with contextlib.closing(reply):
                if reply.status in _WORTH_RETRYING:
                    wait = reply.headers.get("Retry-After", "")
                    raise _PassingError(f"HTTP {reply.status}", int(wait) if wait.isdecimal() else 0)
                if reply.status != 200:
                    raise NetError(f"{shown}: HTTP {reply.status}")
                length = reply.headers.get("Content-Length", "")
                # Some servers label a .tar.gz as gzip-encoded; decoding it would change its checksum.
                yield url, int(length) if length.isdecimal() else None, reply.stream(_CHUNK, decode_content=False)
        except exceptions.NameResolutionError as error:
            raise NetError(f"{shown}: the host name is not known") from error
        except exceptions.SSLError as error:
            raise NetError(f"{shown}: {error}") from error
        except (exceptions.LocationValueError, ValueError) as error:
            raise NetError(f"{shown}: not a valid URL, or not a valid proxy setting") from error
        except exceptions.ProxyError as error:
            raise _PassingError("the proxy cannot be reached, or refused") from error
        except exceptions.NewConnectionError as error:
            raise _PassingError("cannot connect") from error
        except exceptions.TimeoutError as error:
            raise _PassingError("timed out") from error
        except exceptions.HTTPError as error:
            raise _PassingError("the connection broke") from error

    def _follow(self, url: str) -> tuple[str, "urllib3.BaseHTTPResponse"]:
        """Follow redirects here, since each hop has its own proxy and only the first host gets the password."""
        import urllib3

        urlsplit(url).port  # noqa: B018 (raises for a password with a bare slash, which would be taken for a host)
        first = without_password(url)
        origin, credentials = urlsplit(first)[:2], _credentials(url)
        for _ in range(_MOST_REDIRECTS):
            url = without_password(url)
            headers: Mapping[str, str] = urllib3.make_headers(
                user_agent=f"ebmend/{__version__}", basic_auth=credentials if urlsplit(url)[:2] == origin else None
            )
            reply = self._pool(url).request(
                "GET", url, headers=headers, timeout=self.timeout, retries=False, preload_content=False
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
