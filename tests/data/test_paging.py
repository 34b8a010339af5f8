from urllib.parse import parse_qsl

import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic import progress
from browser_magic.data.paging import Page, Paging, Walk, next_link
from browser_magic.data.request import Request
from tests.support import Response
from tests.support.seeded import seeded

ROWS = [{"id": 2**60 + n} for n in range(7)]


def walk(answer, url="https://api.test/rows", body=None, **paging):
    """Page through `answer(request)` without a browser."""

    def read(request):
        return Page(answer(request), request.url, request.url, 200, "", False)

    return Walk(Paging(**paging), Request.build(url, body or {}), read).records()


def failure(*args, **options):
    with pytest.raises(bm.FetchError) as caught:
        walk(*args, **options)
    return caught.value


@seeded(60)
@given(st.lists(st.integers(1, 4), max_size=6), st.integers(0, 1))
def test_every_way_gives_every_record_once_whatever_the_page_sizes(sizes, first):
    rows = list(range(sum(sizes)))
    starts = [sum(sizes[:n]) for n in range(len(sizes))]
    pages = [rows[start : start + size] for start, size in zip(starts, sizes, strict=True)]

    def numbered(n):
        onward = n + 1 if n + 1 < len(pages) else None
        link = onward and f"https://api.test/rows?c={onward}"
        return {"rows": pages[n] if n < len(pages) else [], "cursor": onward, "url": link, "n": len(rows)}

    def by_cursor(request):
        return numbered(int(request.get("c") or 0))

    def by_offset(request):
        return numbered([*starts, len(rows)].index(int(request.get("skip") or 0)))

    common = {"items": "rows", "total": "n"}
    assert walk(by_cursor, next="url", **common) == rows
    assert walk(by_cursor, next="cursor", param="c", **common) == rows
    assert walk(by_offset, offset="skip", **common) == rows
    start = {"params": {"p": first}}
    assert (
        walk(lambda request: numbered(int(request.get("p")) - first), body=start, page="p", **common) == rows
    )


def test_a_cursor_goes_on_past_an_empty_page_and_ends_at_has_next_page():
    def answer(request):
        at = int(request.get("json.variables.after") or 0)
        assert request.get("json.variables.first") == 5
        return {"nodes": [[1], [], [2]][at], "info": {"end": str(at + 1), "hasNextPage": at < 2}}

    body = {"json": {"variables": {"first": 5}}}
    assert walk(answer, body=body, items="nodes", next="info.end", param="json.variables.after") == [1, 2]
    assert body == {"json": {"variables": {"first": 5}}}


def test_a_counter_in_a_form():
    def answer(request):
        return ROWS[int(dict(parse_qsl(request.body.decode()))["start"]) :][:3]

    assert walk(answer, body={"data": {"start": 2}}, offset="data.start") == ROWS[2:]


def test_max_pages_stops_without_checking_the_total():
    def answer(request):
        return {"rows": ROWS[int(request.get("o") or 0) :][:2], "n": 7}

    assert walk(answer, items="rows", offset="o", total="n", max_pages=2) == ROWS[:4]


@pytest.mark.parametrize(
    "way", [{"next": "cursor", "param": "c"}, {"next": "url"}, {"offset": "o"}, {"page": "p"}]
)
def test_paging_that_never_advances(way):
    page = {"rows": ROWS, "cursor": "same", "url": "https://api.test/rows?again"}
    error = failure(lambda _: page, "https://api.test/rows?p=1", items="rows", **way)
    assert "does not advance" in str(error)
    assert error.partial == ROWS


def test_cursors_that_go_round_in_a_circle():
    def answer(request):
        return {"rows": [], "cursor": {None: "a", "a": "b", "b": "a"}[request.get("c")]}

    assert "already read" in str(failure(answer, items="rows", next="cursor", param="c"))


def test_a_server_that_repeats_its_last_page_is_done_once_the_total_is_met():
    def answer(request):
        return {"rows": ROWS[min(int(request.get("p")), 1) * 4 :][:4], "n": 7}

    assert walk(answer, "https://api.test/?p=0", items="rows", page="p", total="n") == ROWS


def test_a_cursor_left_out_of_the_only_page_is_no_mistake():
    assert walk(lambda _: {"rows": ROWS, "count": 7}, items="rows", next="token", param="t") == ROWS


@pytest.mark.parametrize(
    ("options", "cause", "partial"),
    [
        ({"items": "data.rwos"}, "`data` has the keys rows, cursor", []),
        ({"items": "data"}, "Try items='data.rows'", []),
        ({"offset": "o"}, "Try items='data.rows'", []),
        ({"items": "data.rows", "next": "data.cusror", "param": "c"}, "has the keys rows, cursor", ROWS),
        ({"items": "data.rows", "next": "data.cursor"}, "say where it goes with `param`", ROWS),
        ({"items": "data.rows", "total": "n"}, "says 9 records, but 7 came", ROWS),
        ({"items": "data.rows", "total": "data"}, "not a count", []),
        ({"items": "data.rows", "page": "p"}, "some APIs start at 0", None),
        ({"items": "data.rows", "offset": "json.skip"}, "this request has none", None),
        ({"next": "a", "page": "p"}, "one way", None),
        ({"param": "c"}, "as `next`", None),
        ({"page": 1}, "name of a parameter", None),
        ({"offset": "o", "max_pages": 0}, "from 1 up", None),
    ],
)
def test_mistakes(options, cause, partial):
    error = failure(lambda _: {"data": {"rows": ROWS, "cursor": "abc"}, "n": 9}, **options)
    assert cause in str(error)
    assert error.partial == partial


def test_a_malformed_next_link_keeps_the_pages_read():
    assert failure(lambda _: {"rows": ROWS, "next": "http://[/"}, items="rows", next="next").partial == ROWS


def test_progress_is_shown_and_erased(monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "new_line", lambda: lines.append)
    walk(lambda _: {"rows": ROWS, "n": 7}, items="rows", total="n")
    assert lines == ["Page 1: 7 of 7 records", ""]


def test_graphql_errors():
    body = {"data": {"rows": [1]}, "errors": [{"message": "Not allowed"}, {}]}
    error = failure(lambda _: body, items="data.rows")
    assert "Not allowed (and 1 more)" in str(error)
    assert (error.status, error.body) == (200, body)
    assert walk(lambda _: {"errors": [{"message": "a report"}]}, items="errors") == [{"message": "a report"}]


@pytest.mark.parametrize(
    ("header", "target"),
    [
        ('</1>; rel="prev", </a,b;c>; rel="next"', "/a,b;c"),
        ('</1>; title="<x>, y"; rel=last, </2>;REL="next last"', "/2"),
        ('</1>; rel="next-archive"', None),
    ],
)
def test_link_headers(header, target):
    assert next_link(header) == target


def linked(request, cors=None):
    at = int(request.query.get("at", 0))
    link = {"Link": f'<?at={at + 3}>; rel="next"'} if at + 3 < len(ROWS) else {}
    return Response(ROWS[at : at + 3], headers={**link, **(cors or {})})


def test_a_link_header_gives_all_pages_or_an_error(tab, site):
    assert tab.fetch(site.add("/rows", linked), next="link") == ROWS
    cors = {"Access-Control-Allow-Origin": "*"}
    site.add("/rows", lambda request: linked(request, cors))
    with pytest.raises(bm.FetchError, match="CORS hides it") as caught:
        tab.fetch(f"{site.other_url}/rows", next="link")
    assert caught.value.partial == ROWS[:3]
    cors["Access-Control-Expose-Headers"] = "Link"
    assert tab.fetch(f"{site.other_url}/rows", next="link") == ROWS


def test_a_login_that_expires_midway_keeps_the_pages_read(tab, site):
    site.add("/login", "<input type=password>")
    site.add(
        "/rows",
        lambda request: Response("", 302, {"Location": "/login"}) if request.query else linked(request),
    )
    with pytest.raises(bm.FetchError, match=r"sign-in page.*3 records") as caught:
        tab.fetch("/rows", next="link")
    assert caught.value.partial == ROWS[:3]


def test_a_paged_post_is_retried(tab, site):
    answers = iter([[1], Response("", 429, {"Retry-After": "0"}), [2], []])
    assert tab.fetch(site.add("/rows", lambda _: next(answers)), json={}, offset="json.skip") == [1, 2]
    assert [request.json().get("skip") for request in site.seen("/rows")] == [None, 1, 1, 2]


def test_a_frame_that_goes_away_keeps_the_pages_read(show, site):
    site.add("/inner", "<p>")
    tab = show(f'<iframe src="{site.other_url}/inner"></iframe>')

    def answer(request):
        if request.query:
            tab.eval("document.querySelector('iframe').remove()")
        return linked(request)

    site.add("/rows", answer)
    with pytest.raises(bm.TabError, match="frame has been removed") as caught:
        tab.frame("inner").fetch("/rows", next="link")
    assert caught.value.partial == ROWS[:3]
