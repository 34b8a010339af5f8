import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic.data import bodies, masking, paths
from tests.support.seeded import seeded

URL = "https://example.test/files;id=s3cret/list%201.csv?token=s3cret"
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**30), 10**30) | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@seeded(100)
@given(JSON_VALUES, st.sampled_from(["utf-8", "utf-8-sig"]))
def test_json_is_read_exactly(value, encoding):
    assert bodies.parse(json.dumps(value).encode(encoding), URL, "application/json") == value


def test_json_that_only_browsers_usually_accept():
    assert bodies.parse(rb'["\ud83d", 1e999]', URL, "application/json") == ["\ud83d", float("inf")]


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        (b"{oops", "application/json", "not valid JSON"),
        (b'"M\xfcller"', "application/json", "not valid utf-8"),
        (b"[" * 100_000, "application/json", "too deep"),
        (b"abc", "text/plain; charset=klingon", "declared charset"),
        (b"abc", "text/plain; charset=base64", "not valid base64"),
    ],
    ids=["syntax", "bytes", "depth", "unknown charset", "codec that is no charset"],
)
def test_an_unreadable_body_is_an_error_that_keeps_the_bytes(body, kind, cause):
    with pytest.raises(bm.FetchError, match=f"{cause}.*`raw`") as caught:
        bodies.parse(body, URL, kind)
    assert caught.value.body.getvalue() == body
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        ("", "list 1.csv"),
        ('attachment; filename="a; b.csv"', "a; b.csv"),
        ("attachment; filename=plain.csv; filename*=UTF-8''M%C3%BCller.csv", "Müller.csv"),
        ('attachment; filename="../../.bashrc"', "bashrc"),
        ('attachment; filename="C:\\\\Windows\\\\x.dll"', "x.dll"),
        ('attachment; filename=".."', "download"),
    ],
)
def test_a_file_is_named_by_the_server_but_stays_in_its_folder(disposition, name, tmp_path):
    assert bodies.as_file(b"x", URL, "text/csv", disposition).save(tmp_path) == tmp_path / name


def test_saving_into_a_folder_replaces_nothing(tmp_path):
    bm.File(b"old", "a.csv").save(tmp_path)
    file = bm.File(b"n\n1\n", "a.csv")
    assert pd.read_csv(file)["n"].tolist() == [1]
    assert file.save(tmp_path).name == "a (1).csv"
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"n\n1\n", b"old"]
    with pytest.raises(bm.TransferError, match="Cannot write"):
        file.save(tmp_path / "a.csv" / "b.csv")


@pytest.mark.parametrize(
    ("path", "found"), [("a.b.0.c", 1), ("a.b[-1].c", 2), ("@odata.nextLink", "u"), ("a.7", "key")]
)
def test_paths(path, found):
    value = {"a": {"b": [{"c": 1}, {"c": 2}], "7": "key"}, "@odata.nextLink": "u"}
    assert paths.locate(value, path)[0] == found


@pytest.mark.parametrize(
    "value",
    [
        {"access_token": "s3cret-value"},
        {"user": [{"csrfToken": "s3cret-value"}]},
        {"X-Api-Key": "s3cret-value", "token": "s3cret-value"},
        {"next": "https://a.test/?page=2&access_token=s3cret-value"},
        'Authorization: Bearer s3cret-value; 42["auth",{"token":"s3cret-value"}]',
        ["eyJhbGciOiJIUzI1NiJ9.s3cret-value.c2ln"],
    ],
)
def test_tokens_are_masked(value):
    assert "s3cret" not in str(masking.masked(value))


@pytest.mark.parametrize(
    "value",
    [
        {"token": "kQzRtWvXbNmLpJhG"},
        {"token": "483920"},
        {"token": "my-secret-value"},
        {"sid": "deadbeefdeadbeefdeadbeef"},
        {"token": "0x" + "ab" * 32},
        {"authorization": "Basic letmein"},
        {"password": "letmein"},
        {"access_token": "letmein"},
        "Authorization: Bearer letmein",
        "password=letmein",
    ],
)
def test_what_might_be_a_credential_is_masked(value):
    assert masking.HIDDEN in str(masking.masked(value))


@pytest.mark.parametrize(
    "text", ["WBTC-USD", "1INCH/USDT", "wstETH", "wrapped-bitcoin", "Ethereum", "0x" + "aB12" * 10]
)
def test_a_coin_is_not_taken_for_a_token(text):
    value = {"token": text, "url": f"/price?token={text}", "frame": f'42["tick",{{"token":"{text}"}}]'}
    assert masking.masked(value) == value


def test_ordinary_data_is_not_masked():
    value = {"token": "ETH", "nextPageToken": "abcdefgh", "id": "3f2b8c1e-1111-4222-8333-444455556666"}
    value |= {"secretary": "Someone", "note": "The bearer of bad news", "tokens": 1200}
    value |= {"authorization": "approved", "news": "Bearer shares are banned."}
    assert masking.masked(value) == value


@pytest.mark.parametrize(
    ("label", "body", "text"),
    [
        ("iso-8859-9", b"\x80", "€"),
        ("tis-620", b"\x80", "€"),
        ("windows-874", b"\xa1", "ก"),
        ("Windows-31J", b"\x87\x40", "①"),
        ("euc-kr", b"\x8c\x63", "똠"),
        ("big5", b"\xf9\xd6", "碁"),
        ("gbk", b"\xa2\xe3", "€"),
    ],
)
def test_a_charset_means_what_it_does_in_a_browser(label, body, text):
    assert bodies.parse(body, "http://x/", f"text/plain; charset={label}") == text
