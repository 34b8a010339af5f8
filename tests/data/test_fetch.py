import email.utils
import threading
import time

import pytest

import browser_magic as bm
from tests.support import UNIT, Response, Site, eventually

BIG = 9007199254740993
SIGN_IN = '<!doctype html><form><input type="password"></form>'


def typed(body, kind, **headers):
    return Response(body, headers={"Content-Type": kind, **headers})


def from_python(tab, url):
    value = tab.fetch(url)
    return value.getvalue() if isinstance(value, bm.File) else value


def from_script(tab, url):
    return tab.eval("magic.fetch(url)", inputs={"url": url})


@pytest.fixture(params=[from_python, from_script])
def fetch(request, tab):
    """`tab.fetch` and `magic.fetch`, which have to agree."""
    return lambda url: request.param(tab, url)


def failure(fetch, url):
    with pytest.raises((bm.FetchError, bm.ScriptError), match=r"GET|127\.0") as caught:
        fetch(url)
    assert "s3cret" not in f"{caught.value!r}{caught.value._render_traceback_()[0]}"
    return str(caught.value)


def test_bodies(fetch, site):
    for answer, expected in [
        (
            {"id": BIG, "low": -BIG, "x": 1.5, "s": str(BIG)},
            {"id": BIG, "low": -BIG, "x": 1.5, "s": str(BIG)},
        ),
        (typed(b"\xef\xbb\xbf[1]\r\n\r\n", "application/vnd.api+json"), [1]),
        (typed("Müller €".encode("cp1252"), "text/csv; charset=windows-1252"), "Müller €"),
        (typed("Müller €".encode("cp1252"), "text/csv; charset=ISO-8859-1"), "Müller €"),
        (typed("Müller".encode("utf-8-sig"), "text/csv"), "Müller"),
        ("<!doctype html><p>a page", "<!doctype html><p>a page"),
        (b"\x00\xff", b"\x00\xff"),
        (typed(b"a,b", "text/csv", **{"Content-Disposition": "attachment"}), b"a,b"),
        (Response(b"", 204), None),
    ]:
        assert fetch(site.add("/body", answer)) == expected


def test_failures_name_their_cause(fetch, site, dead_endpoint):
    site.add("/login;id=s3cret", SIGN_IN)
    site.add("/sso/start", "<!doctype html>One moment")
    for answer, cause in [
        (
            Response("", 302, {"Location": "/login;id=s3cret?next=s3cret"}),
            f"redirected to a sign-in page, {site.url}/login",
        ),
        (Response("", 302, {"Location": "/sso/start"}), "redirected to a sign-in page"),
        (Response("", 302, {"Location": f"{site.other_url}/login"}), "most likely a sign-in page"),
        (
            Response("", 302, {"Location": site.add("/api/login", {"ok": False})}),
            "redirected to a sign-in page",
        ),
        (Response({}, 401), "401 Unauthorized. The login may have expired"),
        (Response("no", 500), "gave 500"),
        (SIGN_IN, "a sign-in page where JSON was expected"),
        ("<!DOCTYPE html><div id=app>", "an HTML page where JSON was expected"),
        (typed(b"{oops", "application/json"), "not valid JSON"),
        (typed("Müller".encode("cp1252"), "text/csv"), "raw"),
        (Response(iter(["[1"]), headers={"Content-Length": "100"}), "broke off"),
    ]:
        assert cause in failure(fetch, site.add("/api/thing", answer) + "?key=s3cret")
    site.add("/closed", {})
    assert "refused by CORS" in failure(fetch, f"{site.other_url}/closed?key=s3cret")
    assert "got no answer" in failure(fetch, f"http://{dead_endpoint}/?key=s3cret")


def test_a_csp_refusal(fetch, tab, site):
    tab.goto(site.add("/strict", Response("<p>", headers={"Content-Security-Policy": "default-src 'none'"})))
    assert "Content Security Policy" in failure(fetch, site.add("/data", [1]))


def test_retry_after_is_honoured_a_bounded_number_of_times(fetch, site):
    times = []

    def limited(_):
        times.append(time.monotonic())
        past = email.utils.formatdate(0, usegmt=True)
        return [Response("", 429, {"Retry-After": "0.3"}), Response("", 503, {"Retry-After": past}), [7]][
            len(times) - 1
        ]

    assert fetch(site.add("/limited", limited)) == [7]
    assert times[1] - times[0] >= 0.3
    assert "429" in failure(fetch, site.add("/never", Response("", 429, {"Retry-After": "0"})))
    assert len(site.seen("/never")) == 9
    assert "in 3600 s" in failure(fetch, site.add("/later", Response("", 429, {"Retry-After": "3600"})))


def test_a_cached_answer_is_not_used(fetch, site):
    url = site.add(
        "/cached", lambda _: Response(len(site.seen("/cached")), headers={"Cache-Control": "max-age=99"})
    )
    assert [fetch(url), fetch(url)] == [1, 2]


def test_a_post_is_not_sent_twice(tab, site):
    with pytest.raises(bm.FetchError) as caught:
        tab.fetch(site.add("/busy", Response({"why": "busy"}, 429, {"Retry-After": "0"})), json={})
    assert (caught.value.status, caught.value.body) == (429, {"why": "busy"})
    with pytest.raises(bm.FetchError, match="CORS"):
        tab.fetch(f"{site.other_url}/busy", data="text")
    assert [request.method for request in site.seen("/busy")].count("POST") == 2


def test_what_is_sent(tab, site):
    site.add("/echo", {})
    tab.eval("document.cookie = 'session=1'")
    tab.fetch("/echo?keep=a%2Fb&q=old", params={"q": "a&b #ü", "on": True, "none": None}, headers={"X-N": 5})
    tab.fetch("/echo", json={"id": BIG})
    tab.fetch("/echo", method="put", data={"a": [1, 2], "b": "x y"}, credentials="omit")
    tab.fetch("/echo", data=b"\xff\x00")
    tab.eval("magic.fetch('/echo', {json: {id: 9007199254740993n}})")
    get, post, put, binary, scripted = site.seen("/echo")
    assert get.query == {"keep": "a/b", "q": "a&b #ü", "on": "true"}
    assert (get.headers["X-N"], get.headers["Cookie"]) == ("5", "session=1")
    for request in (post, scripted):
        assert (request.method, request.headers["Content-Type"]) == ("POST", "application/json")
        assert request.json() == {"id": BIG}
    assert (put.method, put.body, put.headers["Cookie"]) == ("PUT", b"a=1&a=2&b=x%20y", None)
    assert binary.body == b"\xff\x00"


@pytest.mark.parametrize("options", [{}, {"data": "text"}], ids=["GET", "POST"])
def test_another_origin_gets_its_cookies_if_it_takes_them(tab, site, options):
    tab.eval("document.cookie = 'session=1'")
    for allowed, cookie in [(site.url, "session=1"), ("*", None)]:
        with Site() as api:
            cors = {"Access-Control-Allow-Origin": allowed, "Access-Control-Allow-Credentials": "true"}
            url = api.add(
                "/me", lambda request, cors=cors: Response([request.headers["Cookie"]], headers=cors)
            )
            assert tab.fetch(url, **options) == [cookie]
            assert [request.method for request in api.requests].count("POST") == len(options)


def test_a_public_route_does_not_cost_its_neighbours_their_cookies(tab, site):
    tab.eval("document.cookie = 'session=1'")
    private = {"Access-Control-Allow-Origin": site.url, "Access-Control-Allow-Credentials": "true"}
    public = Response([], headers={"Access-Control-Allow-Origin": "*"})
    with Site() as api:
        assert [tab.fetch(api.add(f"/rates/{number}", public)) for number in (1, 22)] == [[], []]
        assert len(api.seen("/rates/22")) == 1
        me = api.add("/me", lambda request: Response([request.headers["Cookie"]], headers=private))
        assert tab.fetch(me) == ["session=1"]


def test_a_pages_own_json_does_not_change_what_magic_fetch_sends(show, site):
    site.add("/echo", lambda request: request.json())
    tab = show("<script>Array.prototype.toJSON = () => 'patched'</script>")
    assert tab.eval("magic.fetch('/echo', {json: {ids: [2n ** 60n]}})") == {"ids": [2**60]}


def test_magic_fetch_rounds_no_id_where_the_page_has_wrapped_the_parser(show, site):
    site.add("/id", [2**60 + 1])
    old = "const parse = JSON.parse; JSON.parse = (text, fn) => parse(text, fn && ((k, v) => fn(k, v)))"
    assert show(f"<script>{old}</script>").eval("magic.fetch('/id')") == [2**60 + 1]


@pytest.mark.parametrize("keyword", ["const", "var"])
def test_a_page_may_have_a_url_of_its_own(show, site, keyword):
    site.add("/one", [1])
    tab = show(f"<script>{keyword} URL = '/one'</script>")
    assert tab.fetch("/one") == tab.eval("magic.fetch(URL)") == [1]


def test_raw_and_attachments_are_files(tab, site):
    file = tab.fetch(site.add("/names.csv", typed("Müller".encode("cp1252"), "text/csv")), raw=True)
    assert (file.name, file.type, file.read().decode("cp1252")) == ("names.csv", "text/csv", "Müller")
    assert tab.eval("magic.fetch('/names.csv', {raw: true})") == file.getvalue()
    caught = "magic.fetch('/absent').catch(error => [error.name, error.status, error.body])"
    assert tab.eval(caught) == ["FetchError", 404, "Not found"]


def test_a_servers_explanation_is_shown_without_what_we_sent(tab, site):
    site.add(
        "/bad", lambda request: Response({"message": f"No field `x` for {request.headers['X-Key']}"}, 400)
    )
    with pytest.raises(bm.FetchError, match=r"400.*No field `x` for \(hidden\)"):
        tab.fetch("/bad", headers={"X-Key": "s3cret-key"})


def test_df(tab, site):
    frame = tab.fetch(site.add("/rows", [{"id": BIG, "a": {"b": 1}}, {"id": 2}]), df=True)
    assert frame["id"].tolist() == [BIG, 2]
    assert list(frame.columns) == ["id", "a.b"]
    with pytest.raises(bm.FetchError, match=r"items='data\.rows'"):
        tab.fetch(site.add("/rows", {"n": 1, "data": {"rows": [1]}}), df=True)
    with pytest.raises(bm.FetchError, match=r"read_csv"):
        tab.fetch(site.add("/rows", typed(b"a,b", "text/csv")), df=True)


@pytest.mark.parametrize(
    ("url", "options", "cause"),
    [
        ("http://", {}, "malformed"),
        ("http://[", {}, "malformed"),
        (None, {}, "Give a URL"),
        ("/x", {"json": 1, "data": "1"}, "not both"),
        ("/x", {"json": 1, "method": "GET"}, "take no body"),
        ("/x", {"headers": {"X-Key": "s3cret\nX-Other: 1"}}, "one line"),
        ("/x", {"headers": {"Cookie": "s3cret"}}, "cannot set cookie"),
        ("/x", {"params": "a=1"}, "is a dict"),
        ("/x", {"credentials": "yes"}, "one of include"),
        ("/x", {"like": "/y"}, "a watch caught"),
        ("/x", {"itmes": "a"}, "Did you mean `items`"),
        ("/x", {"raw": True, "items": "a"}, "`raw`"),
    ],
)
def test_bad_arguments_send_nothing(tab, site, url, options, cause):
    with pytest.raises(bm.FetchError, match=cause) as caught:
        tab.fetch(url, **options)
    assert "s3cret" not in str(caught.value)
    assert not site.seen("/x")


def test_a_timeout_leaves_the_tab_usable(tab, site):
    release = threading.Event()
    with pytest.raises(bm.Timeout):
        tab.fetch(site.add("/slow", lambda _: [release.wait(30)]), timeout=0.2)
    release.set()
    assert tab.fetch("/slow") == [True]


class Crowd:
    """Answers with the `n` of the query, and notes how many requests were open at once."""

    def __init__(self):
        self.open = set()
        self.most = 0
        self.overlapped = threading.Event()

    def __call__(self, request):
        n = int(request.query["n"])
        self.open.add(n)
        self.most = max(self.most, len(self.open))
        if self.most > 1:
            self.overlapped.set()
        self.overlapped.wait(20 * UNIT)
        time.sleep(0.02 if n % 4 == 0 else 0)
        self.open.remove(n)
        return Response(n, 404 if n in (3, 11) else 200)


def test_fetch_all_keeps_order_and_what_succeeded(tab, site):
    site.add("/n", crowd := Crowd())
    assert tab.fetch_all((f"/n?n={n}" for n in range(20, 50)), concurrency=2) == list(range(20, 50))
    assert crowd.most == 2
    with pytest.raises(bm.FetchError, match=r"2 of 15 requests failed.*number 3.*404") as caught:
        tab.fetch_all([f"/n?n={n}" for n in range(15)])
    slots = [slot.status if isinstance(slot, bm.FetchError) else slot for slot in caught.value.partial]
    assert slots == [404 if n in (3, 11) else n for n in range(15)]
    assert tab.fetch_all([]) == []
    with pytest.raises(bm.FetchError, match="list of URLs"):
        tab.fetch_all("/n")


def test_fetch_all_keeps_its_results_on_a_timeout(tab, site):
    release = threading.Event()
    urls = [site.add("/quick", [1]), site.add("/slow", lambda _: [release.wait(30)]), "/slow", "/slow"]
    tab.fetch("/quick")  # So that installing the runtime takes none of the time.
    with pytest.raises(bm.Timeout) as caught:
        tab.fetch_all(urls, concurrency=1, timeout=3 * UNIT)
    release.set()
    assert caught.value.partial[0] == [1]
    assert [type(slot) for slot in caught.value.partial[1:]] == [bm.FetchError] * 3
    assert len(site.seen("/slow")) == 1


@pytest.mark.parametrize("patch", ["", "window.Promise = class {}"])
def test_magic_fetch_queues_a_flood(show, patch):
    """The page counts, since Chrome's own limit of six connections would hide the queue from a server."""
    tab = show(f"""<script>var open = 0, most = 0, all = Promise.all.bind(Promise); {patch}
        window.fetch = async url => {{
          most = Math.max(most, ++open); await null; open--
          return Response.json(Number(url.search.slice(1))) }}</script>""")
    flood = "[await all(Array.from({length: 2000}, (_, n) => magic.fetch(`/id?${n}`))), most]"
    assert tab.eval(flood) == [list(range(2000)), 6]


def test_fetch_all_works_where_the_page_has_replaced_promise_and_date(show, site):
    answers = iter([Response("", 429, {"Retry-After": email.utils.formatdate(0, usegmt=True)}), [1]])
    tab = show("<script>window.Promise = window.Date = class {}</script>")
    assert tab.fetch_all([site.add("/once", lambda _: next(answers))]) == [[1]]


def test_fetch_all_joins_lists_of_rows_into_one_table(tab, site):
    urls = [site.add("/a", [{"n": 1}, {"n": 2}]), site.add("/b", []), site.add("/c", [{"n": 3}])]
    assert tab.fetch_all(urls, df=True).to_dict("list") == {"n": [1, 2, 3]}
    assert tab.fetch_all([site.add("/pair", [1, 2])] * 2, df=True).shape == (2, 2)


def test_a_stopped_run_leaves_the_queue_free(tab, site):
    release = threading.Event()
    site.add("/slow", lambda _: [release.wait(30)])
    count = "const usual = fetch; window.made = 0; window.fetch = (...given) => (made++, usual(...given))"
    tab.cdp.Runtime.evaluate(expression=count)
    with tab.bridge("await Promise.all(Array.from({length: 50}, () => magic.fetch('/slow')))"):
        eventually(lambda: len(site.seen("/slow")) == 6)
    assert tab.eval("magic.fetch(url)", inputs={"url": site.add("/quick", [1])}, timeout=20) == [1]
    release.set()
    assert tab.eval("made") == 6 + 1


def test_fetch_runs_in_a_frame(show, site):
    site.add("/inner", "<p>inner")
    site.add("/host", lambda request: [request.headers["Host"]])
    frame = show(f'<iframe src="{site.other_url}/inner"></iframe>').frame("inner")
    assert frame.fetch("/host") == [f"localhost:{site.port}"]
    assert frame.html("p") == "<p>inner</p>"
