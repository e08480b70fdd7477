"""Find a Python package's file on the index that pip is configured for."""

import configparser
import contextlib
import html
import importlib
import io
import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from ebmend import fs
from ebmend.net import HttpClient, NetError, without_password

_BY_NAME = re.compile(r"/packages/source/[^/]/([^/]+)/([^/]+)$")
_BY_HASH = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/(([^/]+?)-\d[^/]*)$")
_LINK = re.compile(r"""<a\s[^<>]*?\bhref\s*=\s*["']([^"']+)[^<>]*""", re.I)
_DATA = re.compile(r'data-(requires-python|upload-time)="([^"]*)')
_JSON_OR_HTML = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1, text/html; q=0.01"


@dataclass(frozen=True, slots=True)
class PackageFile:
    """A file of a project on the Python package index."""

    project: str
    filename: str
    origin: str

    @classmethod
    def at(cls, url: str) -> "PackageFile | None":
        """The package that a download URL of the Python package index stands for."""
        origin = "/".join(url.split("/")[:3])
        if found := _BY_NAME.search(url):
            return cls(found[1], found[2], origin)
        return cls(found[2], found[1], origin) if (found := _BY_HASH.search(url)) else None


class IndexLink(NamedTuple):
    """A file as a page of the index lists it."""

    page: str
    target: str
    sha256: str | None
    python: str
    """The versions of Python that it supports, such as `>=3.9`."""
    is_yanked: bool
    uploaded: str
    """The day in UTC, as YYYY-MM-DD. Empty if the index does not say."""

    @property
    def filename(self) -> str:
        return unquote(self.target.partition("#")[0].rpartition("/")[2])


def _link(page: str, target: str, sha256: object, python: object, is_yanked: bool, uploaded: object) -> IndexLink:
    digest, day = re.fullmatch(r"[0-9a-f]{64}", str(sha256)), re.match(r"\d{4}-\d\d-\d\d", str(uploaded), re.A)
    return IndexLink(page, target, digest[0] if digest else None, str(python or ""), is_yanked, day[0] if day else "")


def _links_in(page: str, text: str) -> list[IndexLink]:
    """An index answers in JSON or in HTML. As a rule only JSON has the times of upload."""
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return [
            _link(
                page,
                str(file["url"]),
                file.get("hashes", {}).get("sha256"),
                file.get("requires-python"),
                bool(file.get("yanked")),
                file.get("upload-time"),
            )
            for file in json.loads(text)["files"]
        ]
    links = []
    for anchor in _LINK.finditer(text):
        target, data = html.unescape(anchor[1]), {key: html.unescape(value) for key, value in _DATA.findall(anchor[0])}
        sha256, is_yanked = target.partition("#sha256=")[2], "data-yanked" in anchor[0]
        links.append(_link(page, target, sha256, data.get("requires-python"), is_yanked, data.get("upload-time")))
    return links


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def pip_settings() -> dict[str, str]:
    """pip's settings: from its files, the system's first, and then from the environment."""
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [f"{folder}/pip/pip.conf" for folder in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    own = [] if os.path.exists(chosen) else [os.path.expanduser("~/.pip/pip.conf"), f"{home}/pip/pip.conf"]
    files += ["/etc/pip.conf", *own, f"{sys.prefix}/pip.conf"]
    parser = configparser.RawConfigParser(strict=False)
    for file in [] if chosen == os.devnull else [*files, chosen]:
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(file, encoding="utf-8-sig")
    sections = [parser.items(name) for name in ("global", "install", "download") if parser.has_section(name)]
    items = [item for section in sections for item in section]
    items += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-"): value for name, value in items if value}


def _default_index(package: PackageFile) -> str:
    """pip's own default where pip is installed, else the host that the recipe names."""
    try:
        return str(importlib.import_module("pip._internal.models.index").PyPI.simple_url)
    except (ImportError, AttributeError):
        return f"{package.origin}/simple"


class PackageIndex:
    """The indexes that pip is configured for."""

    def __init__(self, client: HttpClient) -> None:
        self._settings = pip_settings()
        self.client = replace(client, ca_file=self._settings.get("cert"), proxy=self._settings.get("proxy"))

    @property
    def is_mirror(self) -> bool:
        return "index-url" in self._settings

    def _pages(self, package: PackageFile, failures: list[str]) -> Iterator[tuple[str, list[IndexLink]]]:
        first = self._settings.get("index-url") or _default_index(package)
        client = replace(self.client, accept=_JSON_OR_HTML)
        for index in [first, *self._settings.get("extra-index-url", "").split()]:
            page = f"{Path(index).as_uri() if index.startswith('/') else index.rstrip('/')}/{_normal(package.project)}/"
            text = io.BytesIO()
            try:
                where = client.download(page + "index.html" * page.startswith("file:"), text, limit=64 * fs.MIB)
            except NetError as error:
                failures.append(error.message)
                continue
            yield page, _links_in(where, text.getvalue().decode("utf-8", "replace"))

    def links(self, package: PackageFile, failures: list[str]) -> list[IndexLink]:
        """All files of the package's project. Why an index gives none is added to `failures`."""
        return [link for _, links in self._pages(package, failures) for link in links]

    def urls(self, package: PackageFile, failures: list[str]) -> Iterator[str]:
        """Where the indexes have the file. Why one does not is added to `failures`."""
        for page, links in self._pages(package, failures):
            names = {link.filename: link for link in links}
            alike = (link for name, link in names.items() if _normal(name) == _normal(package.filename))
            if link := names.get(package.filename) or next(alike, None):
                try:
                    url = _with_login(urljoin(link.page, link.target).partition("#")[0], page)
                except ValueError:
                    failures.append(f"{without_password(page)}: its link to {package.filename} is not a valid URL")
                    continue
                if page.startswith("file:") or not url.lower().startswith("file:"):
                    yield url
            else:
                failures.append(f"{without_password(page)}: it does not list {package.filename}")


def _with_login(url: str, index: str) -> str:
    """The index's user and password hold for its own files."""
    parts = urlsplit(url)
    same_host = parts[:2] == urlsplit(without_password(index))[:2]
    return parts._replace(netloc=urlsplit(index).netloc).geturl() if same_host else url
