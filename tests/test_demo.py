import socket
import threading

import pytest

import browser_magic as bm
from browser_magic import demo
from tests.support import eventually


@pytest.fixture
def app():
    with demo.serve() as running:
        yield running


@pytest.fixture
def portal(tab, app):
    tab.goto(app.url, wait="#orders td")
    return tab


def status_of(tab, path, **init):
    return tab.eval("(await fetch(path, init)).status", inputs={"path": path, "init": init})


def test_the_page_answers_queries_with_exact_ids_and_cannot_be_changed(portal):
    assert portal.eval("appAPI.query('select count(*) as n from users')") == [{"n": 12}]
    assert portal.eval("appAPI.query('select id from orders limit 1')") == [{"id": 1840000000000000003}]
    for sql in (
        "delete from users",
        "attach 'x.db' as x",
        "select count(*) from orders a, orders b, orders c",
    ):
        with pytest.raises(bm.ScriptError, match="SQL error"):
            portal.eval("appAPI.query(sql)", inputs={"sql": sql})


def test_prices_reach_subscribers_and_the_page(portal):
    with portal.bridge("appAPI.subscribe(send)") as ticks:
        ticks.wait(8, timeout=20)
    assert {tick["symbol"] for tick in ticks.messages} == {"ACME", "BOLT", "CRUX", "DYNA"}
    assert float(portal.eval("document.querySelector('#price-ACME').textContent")) > 100


def test_the_list_grows_as_it_is_scrolled(portal):
    scroll = "const list = document.querySelector('#activity'); list.scrollTop = 1e6; 'done' in list.dataset"
    eventually(lambda: portal.eval(scroll))
    assert portal.eval("new Set([...list.children].map(item => item.textContent)).size") == 120


def test_every_way_of_paging_gives_the_same_orders(portal):
    ways = [{"next": "next"}, {"next": "link"}, {"next": "cursor", "param": "cursor"}, {"offset": "offset"}]
    results = [
        portal.fetch("/api/orders?limit=500&status=open", items="items", total="total", **way) for way in ways
    ]
    expected = portal.eval("appAPI.query(`select * from orders where status = 'open'`)")
    assert results == [expected] * 4
    assert portal.fetch("/api/orders?limit=1&page=2")["items"] == [portal.fetch("/api/orders/2")]


def test_the_api_wants_its_pace_its_tokens_and_its_login(portal, app):
    burst = "Promise.all([...Array(30).keys()].map(async n => (await fetch(`/api/orders?n=${n}`)).status))"
    assert set(portal.eval(burst)) == {200, 429}
    assert status_of(portal, "/api/graphql", method="POST", body='{"query": "{customers}"}') == 401
    assert portal.eval("(await appAPI.customers({country: 'JP'})).totalCount") == 12

    note = {"method": "POST", "body": '{"text": "hello"}'}
    token = portal.eval("document.querySelector('meta[name=csrf-token]').content")
    assert status_of(portal, "/api/notes", **note) == 403
    assert status_of(portal, "/api/notes", **note, headers={"X-CSRF-Token": token}) == 201

    portal.goto(app.url + "/logout")
    assert portal.eval("(await fetch('/api/notes')).url") == app.url + "/login"


def test_closing_frees_the_port_and_the_thread():
    app = demo.serve()
    app.close()
    app.close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(app.url.rpartition(":")[2])))
    assert app._thread not in threading.enumerate()
