"""Where the API is, and where the token for it comes from."""

import configparser
import contextlib
import glob
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ebmend.errors import EbmendError

DEFAULT_API_URL = "https://api.github.com"
HOW_TO_GET_ONE = "set GITHUB_TOKEN to a classic token with the scopes public_repo and gist, or run `gh auth login`"
OUTSIDER_HINT = (
    "a fine-grained token needs write access to pull requests, and gets none where its user is no member; "
    f"{HOW_TO_GET_ONE}"
)

_KEYRING_SERVICE = "github_token"
_READ_KEYRING = "import keyring, sys; print(keyring.get_password(*sys.argv[1:]) or '')"


@dataclass(frozen=True, slots=True)
class GitHubToken:
    """A token. Its value is left out of its `repr`."""

    value: str = field(repr=False)
    source: str
    """Where it was found, for messages."""


def api_url() -> str:
    """GITHUB_API_URL without a final slash. A bare `https://HOST` is taken for GitHub Enterprise."""
    url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_API_URL
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./-]*)?", url, re.ASCII):
        raise EbmendError("GITHUB_API_URL is not the URL of an API", "write it as https://HOST/api/v3")
    parts = urlsplit(url)
    if parts.hostname == "github.com":
        return DEFAULT_API_URL
    is_bare = parts.scheme == "https" and not parts.path and not parts.netloc.startswith("api.")
    return f"{url}/api/v3" if is_bare else url


def web_host(url: str) -> str:
    """The host, with its port, whose pages go with this API."""
    return urlsplit(url).netloc.lower().removeprefix("api.")


def find_token(url: str) -> GitHubToken | None:
    """The first of GITHUB_TOKEN, GH_TOKEN, `gh auth token` and EasyBuild's keyring entry for its `github-user`."""
    for name in ("GITHUB_TOKEN", "GH_TOKEN"):
        if value := os.environ.get(name, "").strip():
            return _checked(value, name)
    if value := _output_of("gh", "auth", "token", "--hostname", web_host(url)):
        return _checked(value, "`gh auth token`")
    # eb talks to github.com only, so its token is not for any other host.
    if url == DEFAULT_API_URL and (user := _easybuild_user()):
        for python in (sys.executable, os.environ.get("EB_PYTHON") or "python3"):
            if value := _output_of(python, "-c", _READ_KEYRING, _KEYRING_SERVICE, user):
                return _checked(value, f"EasyBuild's keyring entry for {user}")
    return None


def _easybuild_user() -> str | None:
    """eb's setting `github-user`, read here since an upload needs no eb."""
    if user := os.environ.get("EASYBUILD_GITHUB_USER"):
        return user
    for file in _configuration_files():
        config = configparser.ConfigParser(interpolation=None, strict=False)
        with contextlib.suppress(configparser.Error, ValueError):
            config.read(file)
        if user := next(filter(None, (section.get("github-user") for section in config.values())), None):
            return user
    return None


def _configuration_files() -> list[str]:
    """eb's, with the one that wins first."""
    named = filter(None, os.environ.get("EASYBUILD_CONFIGFILES", "").split(",")[::-1])
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    files = [*named, f"{home}/easybuild/config.cfg"]
    for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg:/etc").split(os.pathsep):
        files += sorted(glob.glob(f"{glob.escape(folder)}/easybuild.d/*.cfg"), reverse=True)
    return files


def _checked(value: str, source: str) -> GitHubToken:
    if not re.fullmatch(r"[!-~]+", value):
        raise EbmendError(f"{source} holds characters that no token has", "copy the token again, on one line")
    return GitHubToken(value, source)


def _output_of(program: str, *arguments: str) -> str:
    if not (path := shutil.which(program)):
        return ""
    try:
        # From the root, so that a keyring.py in a checked-out pull request is not imported.
        done = subprocess.run(
            [os.path.abspath(path), *arguments], cwd="/", stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""
