"""Secrets are masked, and nothing else is."""

import json
import random
import unittest
from base64 import b64encode
from urllib.parse import quote
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest

from ebmend.masking import Masker
from ebmend.masking import masker as masking

# Put together here, so that no scanner takes this file for a leak.
KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\nQUJD+/=\nREVG\n-----END RSA " + "PRIVATE KEY-----"
SHAPES = [
    "ghp_" + "a1" * 18,
    "github_pat_" + "a1_" * 20,
    "glpat-" + "a1" * 10,
    "xoxb-" + "12-ab" * 4,
    "hf_" + "aB" * 17,
    "sk-" + "aB3" * 14,
    "AKIA" + "A2" * 8,
    "eyJ" + "a" * 12 + ".eyJ" + "b" * 12 + "." + "c" * 12,
    KEY,
]


def masked(text, **environment):
    return Masker(environment).text(text)


@pytest.mark.parametrize(
    "name", ["DB_PASS", "PGPASSWORD", "MY_TOKEN", "api_key", "AWS_SECRET_ACCESS_KEY", "MYSQL_PWD", "CARD_PIN", "GH_PAT"]
)
def test_value_of_a_secret_looking_variable_is_masked(name):
    assert masked("login with made-up-4711.", **{name: "made-up-4711"}) == "login with ***."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("I_MPI_PIN_DOMAIN", "core"),
        ("PROXY_BYPASS", "localhost"),
        ("KEYBOARD", "german"),
        ("OLDPWD", "/home/ann"),
        ("EBVERSIONTOKEN", "1.2.3"),
        ("USE_TOKEN", "true"),
        ("MY_TOKEN", "x"),
    ],
)
def test_value_that_is_no_secret_is_left_alone(name, value):
    assert masked(f"a {value} b", **{name: value}) == f"a {value} b"


def test_short_secret_is_masked_only_as_a_whole_word():
    assert masked("test testing latest", DB_PASS="test") == "*** testing latest"


@pytest.mark.parametrize("spell", [str, quote, json.dumps, repr])
def test_secret_is_masked_however_a_program_spells_it(spell):
    secret = 'left "é" & \\ right'
    assert masked(spell(secret), DB_PASS=secret).strip("\"'") == "***"


@pytest.mark.parametrize("proxy", ["http://ann:w0rd%40x9@proxy.invalid:3128", "ann:w0rd%40x9@proxy.invalid:3128"])
def test_proxy_password_is_masked_outside_its_url_too(proxy):
    assert masked("tried w0rd@x9 and w0rd%40x9", https_proxy=proxy) == "tried *** and ***"


@pytest.mark.parametrize("token", SHAPES, ids=lambda token: token[:4])
def test_known_token_shape_is_masked(token):
    assert masked(f"got {token} back") == "got *** back"


@pytest.mark.parametrize(
    "template",
    [
        "git clone https://ann:{}@git.invalid/x.git",
        "git clone https://{}@git.invalid/x.git",
        "curl 'https://files.invalid/x?v=1&access_token={}&w=2'",
        "Authorization: Bearer {}",
        "--http-header-fields-urlpat='files.invalid::PRIVATE-TOKEN: {}'",
        "X-Api-Key: {}",
        "login --db-password {} --verbose",
        "login -password={}",
        "export DB_PASS='{}'",
        "cmake -DAPI_TOKEN={} ..",
        "password={}",
        "DB_PASSWORD: {}",
        '{{"api_token": "{}", "user": "ann"}}',
        "{{'client_secret':'{}'}}",
        "connect(host, password='{}')",
        "fileInstallationKey={}",
        "token = {}",
        "'--http-header-fields-urlpat=files.invalid::Cookie: {}' --robot",
        "http-header-fields-urlpat (C) = files.invalid::X-Own-Name: {}",
        "test_a[API_KEY={}] FAILED",
    ],
)
def test_value_after_a_telling_label_is_masked(template):
    assert masked(template.format("made-up-4711-made-up")) == template.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "PASS: test_a\nPASS=12 FAIL=0\ntest_b PASSED",
        "error: expected ';' before '}' token",
        "next-token prediction, a one-time-password scheme",
        "-DCACHE_BYPASS=ON TOKENIZERS_PARALLELISM=false",
        "sorted(items, key=len)",
        "export DB_PASS=$OTHER",
        "git@git.invalid:a/b.git https://files.invalid:8080/a@2",
        "task-0123456789abcdef0123456789abcdef0123",
        "sha256 " + "0123456789abcdef" * 4,
        "naïve ✓",
        "connect(user, password=password, token=self.token)",
        "password = getpass.getpass() or os.environ['X']",
        "def login(password: str, token=None, api_key=None):",
        "Password: is not set",
        "SyntaxError: unexpected token: identifier",
        "pad_token='[PAD]', eos_token=50256",
        "cache key: 0123456789abcdef0123",
        'message="DB_PASS="/>',
    ],
)
def test_ordinary_text_is_not_changed(text):
    assert masked(text) == text


def test_only_variables_on_the_allow_list_show_their_values():
    environment = {"CC": "gcc", "HOME": "/home/ann", "MY_TOKEN": "x", "EASYBUILD_GITHUB_TOKEN": "y"}
    assert Masker(environment).environment() == dict.fromkeys(environment) | {"CC": "gcc"}


def test_own_words_of_a_report_survive_a_secret_that_equals_them():
    document = {"status": "failed", "notes": ("it failed",), "seconds": 1}
    assert Masker({"DB_PASS": "failed"}).document(document) == {**document, "notes": ["it ***"]}


def test_strangers_report_keeps_its_dates_and_paths_whatever_the_readers_password():
    document = {"started": "2026-03-02T09:15:00+00:00", "logs": {"easybuild.log": "builds/1-a/easybuild.log"}}
    masker = Masker({"CARD_PIN": "2026", "DB_PASS": "easybuild"})
    assert masker.document(document, trusted=False) == document
    assert masker.document({"started": "in 2026"}, trusted=False) == {"started": "in ***"}


def test_secret_in_a_basic_credential_is_masked():
    assert masked(f"auth = {b64encode(b'ann:made-up-4711').decode()}", DB_PASS="made-up-4711") == "auth = YW5uOm***Q=="


def test_masking_leaves_a_piece_of_code_closed():
    assert masked("`API_TOKEN=abc` and `--password ` @ann") == "`API_TOKEN=***` and `--password ` @ann"


@pytest.mark.parametrize("secret", ["made-up-4711", KEY])
@pytest.mark.parametrize("cut", [masking._CHUNK, masking._CHUNK - masking._REACH])
def test_secret_across_two_chunks_of_a_log_without_lines_is_masked(tmp_path, secret, cut):
    start, end = b"\xff" * (cut - 5), b"\xfe" * masking._REACH
    (tmp_path / "log").write_bytes(start + secret.encode() + end)
    Masker({"DB_PASS": "made-up-4711"}).copy(tmp_path / "log", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == start + b"***" + end


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "secret", [*SHAPES, "correct-horse", "p\u00e4ssw\u00f6rd", "\u043f\u0430\u0440\u043e\u043b\u044c"], ids=len
)
def test_log_in_utf_16_is_masked_and_stays_readable(encoding, secret):
    masker = Masker(
        {"A_TOKEN": "correct-horse", "B_TOKEN": "p\u00e4ssw\u00f6rd", "C_TOKEN": "\u043f\u0430\u0440\u043e\u043b\u044c"}
    )
    text = "\u2713 caf\u00e9 {0}\r\n--password={1} and {0}"
    data = text.format(secret, "hunter22").encode(encoding)
    assert masker.data(data).decode(encoding) == text.format("***", "***")


@pytest.mark.slow
def test_utf_16_from_one_command_is_masked_wherever_chunks_meet(tmp_path, monkeypatch):
    monkeypatch.setattr(masking, "_CHUNK", 256 * 1024)
    log = (b"== plain {}\n" + "wide {} \n".encode("utf-16-le")) * 9000

    def filled(word):
        return log.replace(b"{}", word.encode()).replace(b"{\0}\0", word.encode("utf-16-le"))

    (tmp_path / "log").write_bytes(filled("correct-horse"))
    Masker({"A_TOKEN": "correct-horse"}).copy(tmp_path / "log", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == filled("***")


def test_secret_with_a_quoted_zero_byte_does_not_join_stretches_of_utf_16():
    text = "first\u2713\u2713correct-horse\u2713\u2713last"
    data = Masker({"A_TOKEN": "%00correct-horse"}).data(text.encode("utf-16-be").replace(b"\x13\0", b"\0\0"))
    assert data.replace(b"\0", b"") == b"first'\x13'***'\x13'last"


@pytest.mark.parametrize("separator", [":", ",", ";", " "])
def test_one_item_of_a_secret_list_is_masked(separator):
    servers = separator.join(["27000@lic1.site.invalid", "27001@lic2.site.invalid"])
    text = "tried 27001@lic2.site.invalid, then lic1.site.invalid, on port 27000"
    assert masked(text, LM_LICENSE_FILE=servers) == "tried ***, then ***, on port 27000"


def test_words_of_a_passphrase_and_the_site_of_a_webhook_stay_readable():
    text = "the compiler finished; see https://chat.site.invalid/hooks/help..."
    hook = "https://chat.site.invalid/hooks/Qx7Lm2Pw9Zk4Rt6Yb1"
    assert masked(text, DB_PASS="compiler finished horse", CHAT_WEBHOOK=hook) == text
    assert masked("posting to Qx7Lm2Pw9Zk4Rt6Yb1", CHAT_WEBHOOK=hook) == "posting to ***"


def test_secret_that_a_test_runner_has_shortened_is_masked():
    secret = "".join(random.Random(1).choices("abcdefghijkLMNOPQRS23456789", k=120))
    with pytest.raises(AssertionError) as failure:
        unittest.TestCase().assertEqual(secret.encode(), b"other")
    text = f"{failure.value}\nassert '{secret[:12]}...{secret[-13:]}' == 'x'\n{secret[:60]}\n{secret[60:]}"
    assert "chars]" in text
    shown = masked(text, API_SECRET=secret)
    assert not any(secret[at : at + 4] in shown for at in range(len(secret) - 3))


def test_header_from_easybuilds_variable_is_masked_without_its_site():
    header = "files.invalid::X: id=made-up-4711"
    assert (
        masked("files.invalid got id=made-up-4711", EASYBUILD_HTTP_HEADER_FIELDS_URLPAT=header)
        == "files.invalid got ***"
    )


@pytest.mark.parametrize("password", ["made-up-4711", "failure", "testcase", "name", "CDATA", "quot"])
def test_masking_keeps_xml_and_json_well_formed(password):
    chance, masker = random.Random(password), Masker({"DB_PASS": password})
    pieces = [
        "CACHE_KEY=",
        "password=",
        "--token ",
        '"api_token": "',
        "Cookie: a=",
        "?sig=",
        "Authorization: ",
        password,
    ]
    pieces += ["urlpat=a::B: ", KEY[:40], "abc123", '"', "'", "\\", "]", "}", " ", "\n", "&", "<", "/", ","]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 7)))
        inner = f"<failure message={quoteattr(text)}/><failure>{escape(text)}</failure>"
        inner += f"<failure><![CDATA[{text}]]></failure>"
        case = ElementTree.fromstring(masker.text(f'<testcase name="a">{inner}</testcase>'))
        assert (case.tag, case.get("name"), [child.tag for child in case]) == ("testcase", "a", ["failure"] * 3), text
        assert list(json.loads(masker.text(json.dumps({"a": text, "b": [text, text]})))) == ["a", "b"], text


def test_password_that_is_a_plain_word_is_masked():
    assert masked("user=ann password=topsecret\npasswd: hunter\n") == "user=ann password=***\npasswd: ***\n"
