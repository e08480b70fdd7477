import base64
import gzip
import io
import os
import random
import socket
import types

import pytest

from ebmend import net
from ebmend.net import HttpClient, NetError, without_password
from support.server import Reply, redirect, serving

LOGIN = "Basic " + base64.b64encode(b"ann:s@cret").decode()


@pytest.fixture
def server(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def other(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(net, "time", types.SimpleNamespace(sleep=waits.append))
    return waits


def get(url, limit=1 << 20, progress=None, **options):
    sink = io.BytesIO()
    HttpClient(**options).download(url, sink, limit=limit, progress=progress)
    return sink.getvalue()


def with_login(url):
    return url.replace("//", "//ann:s%40cret@")


def test_download_reports_its_progress(server):
    seen = []
    assert get(server.answer("/a", b"body"), progress=lambda *state: seen.append(state)) == b"body"
    assert seen[-1] == (4, 4)


def test_passing_faults_are_retried_from_the_start(server, waits):
    busy = Reply(status=429, headers=(("Retry-After", "7"),))
    assert get(server.answer("/a", Reply(status=503), busy, Reply(b"x" * 600_000, cut=True), b"body")) == b"body"
    assert waits == [0.5, 7, 2]


BODY = random.Random(1).randbytes(1 << 16)


def tagged(body, tag='"1"', **options):
    return Reply(body, headers=(("ETag", tag),), ranges=True, **options)


def ranges_asked(server):
    return [headers["Range"] for _, headers in server.requests]


def test_broken_download_goes_on_where_it_stopped(server):
    assert get(server.answer("/a", tagged(BODY, cut=True), tagged(BODY, cut=True), tagged(BODY))) == BODY
    assert ranges_asked(server) == [None, "bytes=32768-", "bytes=49152-"]


@pytest.mark.parametrize(
    "replies",
    [
        [tagged(BODY[::-1], '"0"', cut=True), tagged(BODY)],
        [tagged(BODY[::-1], 'W/"1"', cut=True), tagged(BODY, 'W/"1"')],
        [Reply(BODY[::-1], cut=True), Reply(BODY, ranges=True)],
        [tagged(BODY * 4, cut=True), tagged(BODY)],
        [tagged(BODY, cut=True), Reply(BODY[5:], 206, (("Content-Range", "bytes 5-65535/65536"),)), BODY],
    ],
    ids=["changed", "weak-tag", "no-tag", "shorter", "other-range"],
)
def test_parts_that_may_not_belong_together_are_not_joined(server, replies):
    assert get(server.answer("/a", *replies)) == BODY


def test_attempt_that_gains_ground_does_not_count(server, monkeypatch):
    monkeypatch.setattr(net, "_WORTH_ANOTHER_ROUND", 100)
    assert get(server.answer("/a", *[tagged(BODY, cut=True)] * 6, tagged(BODY))) == BODY


def test_answer_that_unpacks_past_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(net, "LARGEST_REPLY", 1 << 20)
    url = server.answer("/a", Reply(gzip.compress(bytes(2 << 20)), headers=(("Content-Encoding", "gzip"),)))
    with pytest.raises(NetError, match="the limit"):
        HttpClient().exchange("GET", url, {})


def test_pipe_is_not_downloaded(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(NetError, match="not a regular file"):
        get((tmp_path / "pipe").as_uri())


def test_wait_that_a_server_asks_for_is_bounded(server, waits):
    with pytest.raises(NetError, match=r"HTTP 429 \(4 attempts\)"):
        get(server.answer("/a", Reply(status=429, headers=(("Retry-After", "86400"),))))
    assert waits == [60] * 3


def test_lasting_fault_is_not_retried_and_shows_no_password(server):
    with pytest.raises(NetError) as caught:
        get(with_login(server.url) + "/absent")
    assert (caught.value.message, server.paths) == (f"{server.url}/absent: HTTP 404", ["/absent"])


@pytest.mark.usefixtures("server")
@pytest.mark.parametrize(("listens", "words"), [(False, "cannot connect"), (True, "timed out")])
def test_server_that_does_not_answer_is_given_up(listens, words):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        with pytest.raises(NetError, match=words):
            get(f"http://127.0.0.1:{silent.getsockname()[1]}/a", timeout=0.05, attempts=2)


def test_password_follows_a_redirect_only_on_its_own_host(server, other):
    server.answer("/b", redirect(other.answer("/c", b"body")))
    assert get(with_login(server.answer("/a", redirect("b")))) == b"body"
    assert [headers["Authorization"] for _, headers in server.requests + other.requests] == [LOGIN, LOGIN, None]


def test_endless_redirects_end(server):
    with pytest.raises(NetError) as caught:
        get(server.answer("/a", redirect(with_login(server.url) + "/a")))
    assert caught.value.message == f"{server.url}/a: too many redirects"


def test_redirect_to_a_local_file_is_refused(server, tmp_path):
    (tmp_path / "a").write_text("private")
    with pytest.raises(NetError):
        get(server.answer("/a", redirect((tmp_path / "a").as_uri())))


def test_archive_labelled_as_gzip_encoded_is_kept_as_it_is(server):
    body = gzip.compress(b"tar")
    assert get(server.answer("/a", Reply(body, headers=(("Content-Encoding", "gzip"),)))) == body


def test_body_over_the_limit_is_refused(server):
    with pytest.raises(NetError, match="the limit"):
        get(server.answer("/a", b"x" * 11), limit=10)


def test_proxy_from_the_environment_is_used_with_its_password(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", with_login(other.url))
    url = server.answer("/a", b"direct")
    other.answer(url, b"by proxy")
    assert get(url) == b"by proxy"
    assert other.requests[0][1]["Proxy-Authorization"] == LOGIN
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert get(url) == b"direct"


def test_proxy_that_refuses_a_tunnel_is_named(server, other, monkeypatch):
    monkeypatch.setenv("https_proxy", other.url.removeprefix("http://"))
    with pytest.raises(NetError, match="proxy"):
        get(server.url.replace("http", "https"))


def test_failed_tls_handshake_is_an_error_with_a_cause(server):
    with pytest.raises(NetError, match="SSL"):
        get(server.url.replace("http", "https"))


@pytest.mark.parametrize("url", ["gopher://127.0.0.1/a", "http://", "http://[/a", "a.tar.gz", "file:///nonexistent"])
def test_unusable_url_is_an_error(url):
    with pytest.raises(NetError):
        get(url)


def test_password_with_a_bare_slash_is_neither_sent_nor_shown(server):
    with pytest.raises(NetError, match="not a valid URL") as caught:
        get(server.url.replace("//", "//ann:se/cret@") + "/a")
    assert "cret" not in caught.value.message
    assert not server.requests


@pytest.mark.parametrize("url", ["https://example.org/a@1.0", "https://example.org:8/@a", "http://[::1]:80/a@b"])
def test_at_sign_in_a_path_is_not_taken_for_a_password(url):
    assert without_password(url) == without_password(with_login(url)) == url
