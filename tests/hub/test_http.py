"""The checks that stand before every route."""

import pytest
import websocket

from browser_magic.backends.hub_client import HubAddress
from browser_magic.bus.wire import MAX_MESSAGE_BYTES
from browser_magic.hub.snippet import page_token
from tests.support.hub import bearer, begin, call, raw_socket

pytestmark = pytest.mark.usefixtures("hub")

GETS = ["/tabs", "/link?name=a", "/bus/post", "/bus/follow?name=a", "/bus/poll?name=a", "/bus/events?name=a"]
CONTROL = [(path, None) for path in GETS] + [(path, {}) for path in ("/eval", "/bus/send", "/bus/ask")]


def statuses(headers):
    return {call(path, body, headers).status for path, body in CONTROL}


def test_health_and_the_script_need_no_token_and_hold_none():
    assert call("/health", headers={}) == (200, {"ok": True})
    with begin("/connect.js", headers={}) as response:
        script = response.read().decode()
    assert "browserMagic" in script
    assert HubAddress.read().token not in script


def test_control_routes_refuse_a_missing_or_wrong_token_and_a_pages_token():
    assert statuses({}) == {401}
    for token in ("", "wrong", "wröng", page_token("a")):
        assert statuses({"Authorization": f"Bearer {token}"}) == {401}


@pytest.mark.parametrize("origin", ["https://example.test", "null", "", "http://127.0.0.1"])
def test_control_routes_refuse_any_origin(origin):
    assert statuses({**bearer(), "Origin": origin}) == {403}
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        raw_socket("/bus/follow?name=a", {**bearer(), "Origin": origin})


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test:80", "127.0.0.1.example.test", ""])
def test_every_route_refuses_a_foreign_host(host):
    headers = {**bearer(), "Host": host}
    assert statuses(headers) == {403}
    assert {call(path, headers=headers).status for path in ("/health", "/connect.js", "/dial")} == {403}


def test_localhost_is_not_foreign(hub):
    assert call("/tabs", headers={**bearer(), "Host": f"localhost:{hub.port}"}).status == 200


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (b"", "JSON object with sender, type, to?, payload?, replyTo?"),
        (b'{"sender": "a"', "truncated"),
        (b"\xff\xfe", "utf-8"),
        (b"[]", "Expected `object`"),
        ({"sender": "a"}, "missing required field `type`"),
        ({"sender": "a", "type": "t", "too": "b"}, "unknown field `too`"),
        ({"sender": "a", "type": "t", "to": ""}, "addressee's name"),
        (b'{"sender": "a", "type": "t", "payload": %s}' % (b"[" * 600 + b"]" * 600), "limit of 500"),
        (b'{"sender": "a", "type": "t", "payload": %s' % (b"[" * 200_000), "JSON object"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_body_gets_its_cause_and_logs_nothing(body, problem):
    status, answer = call("/bus/send", body)
    assert (status, answer["ok"]) == (400, False)
    assert problem in answer["error"]
    assert call("/bus/poll?name=b&since=0").body["since"] == 0


def test_a_body_with_a_bom_and_crlf_is_a_clean_one():
    assert call("/bus/send", '\ufeff\r\n{"sender": "a",\r\n"type": "t"}\r\n\r\n'.encode()).body["seq"] == 1


def test_an_oversized_body_is_refused_by_name():
    assert call("/bus/send", bytes(MAX_MESSAGE_BYTES + 1)) == (
        413,
        {"ok": False, "error": "The body is over the limit of 64 MB."},
    )


def test_unknown_routes_methods_and_queries_are_refused_as_json():
    assert call("/nothing") == (404, {"ok": False, "error": "Not Found: GET /nothing."})
    assert call("/eval").status == 405
    assert "The query takes name, since?" in call("/bus/poll?name=a&since=x").body["error"]


@pytest.mark.usefixtures("hub")
def test_a_body_that_is_not_in_its_declared_encoding_is_refused_as_json():
    status, body = call("/bus/send", b"not gzip", {**bearer(), "Content-Encoding": "gzip"})
    assert (status, body["ok"]) == (400, False)
