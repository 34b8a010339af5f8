"""Following an API from page to page, to the last record or to an error: never to a silent gap."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import BrowserMagicError, FetchError
from ..progress import Progress
from . import paths
from .masking import quoted
from .request import Request, resolved

_LINK = re.compile(r'<([^>]*)>((?:[^<"]|"[^"]*")*)')
_REL = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)


class Page(NamedTuple):
    """One answer. `asked` is the request's absolute URL; `filtered` says that CORS may hide its headers."""

    data: Any
    asked: str
    url: str
    status: int
    link: str
    filtered: bool


@dataclass(frozen=True)
class Paging:
    """Where the records are, and how to go on."""

    items: str | None = None
    next: str | None = None
    param: str | None = None
    offset: str | None = None
    page: str | None = None
    max_pages: int | None = None
    total: str | None = None

    def __post_init__(self) -> None:
        for name in ("items", "next", "param", "offset", "page", "total"):
            if not isinstance(getattr(self, name), str | None):
                kind = "the name of a parameter" if name in ("param", "offset", "page") else "a dotted path"
                raise FetchError(f"`{name}` is {kind}, as text, such as {name}={name!r}.")
        if sum(map(bool, (self.next, self.offset, self.page))) > 1:
            raise FetchError("Give one way to go on: `next`, `offset` or `page`.")
        if self.param and self.next in (None, "link"):
            raise FetchError("`param` is where a cursor goes. Give the path to that cursor as `next`.")
        if self.max_pages is not None:
            if not isinstance(self.max_pages, int) or self.max_pages < 1:
                raise FetchError("`max_pages` is a whole number from 1 up.")
            if not self.goes_on:
                raise FetchError("`max_pages` needs a way to go on: `next`, `offset` or `page`.")

    @property
    def wanted(self) -> bool:
        return self != Paging()

    @property
    def goes_on(self) -> bool:
        return bool(self.next or self.offset or self.page)

    def records_of(self, page: Page, request: Request) -> list[Any]:
        if self.items != "errors":
            _refuse_graphql_errors(page.data, request)
        return paths.records_at(page.data, self.items or "")


class Walk:
    """One pass over the pages that start at `request`."""

    def __init__(self, paging: Paging, request: Request, read: Callable[[Request], Page]) -> None:
        self._paging = paging
        self._first = request
        self._read = read
        self._records: list[Any] = []
        self._pages = 0
        self._total: int | None = None
        self._home = ""
        self._visited: set[tuple[str, bytes | None]] = set()
        self._landmarks: list[list[Any]] = []
        self._start = self._counter_start()

    def records(self) -> list[Any]:
        """Every record. Whatever stops the walk carries those read so far as `partial`."""
        try:
            with Progress() as progress:
                self._walk(progress)
        except (BrowserMagicError, KeyboardInterrupt) as error:
            vars(error)["partial"] = self._records
            if self._records and error.args:
                kept = f"The {len(self._records):,} records read so far are in the error's `partial`."
                error.args = (f"{error} {kept}",)
            raise
        return self._records

    def _walk(self, progress: Progress) -> None:
        request: Request | None = self._first
        while request:
            if self._pages == self._paging.max_pages:
                return
            page = self._read(request)
            try:
                request = self._take(request, page)
            except FetchError as error:
                error.url, error.status, error.body = page.url, page.status, page.data
                raise
            of = "" if self._total is None else f" of {self._total:,}"
            progress.update(f"Page {self._pages:,}: {len(self._records):,}{of} records")
        if self._total is not None and not self._is_complete():
            raise FetchError(
                f"`{self._paging.total}` says {self._total:,} records, but {len(self._records):,} came. "
                "The data may have changed, or the server may cap its paging: ask for a smaller range."
            )

    def _take(self, request: Request, page: Page) -> Request | None:
        """Keep the page's records, and give the request for the next page."""
        records = self._paging.records_of(page, request)
        self._note_total(page)
        if records and records in self._landmarks:
            if self._is_complete():
                return None
            raise self._stuck(f"Page {self._pages + 1} has the same records as an earlier one")
        # A server that ignores the parameter repeats the first page; one that clamps it, the last.
        self._landmarks = [*self._landmarks[:1], records]
        self._records += records
        self._pages += 1
        self._home = self._home or page.asked
        self._visited.add((page.asked, request.body))
        following = self._following(request, page, records)
        if following and (resolved(following.url, page.asked), following.body) in self._visited:
            raise self._stuck(f"Page {self._pages} leads to a page that was already read")
        return following

    def _following(self, request: Request, page: Page, records: list[Any]) -> Request | None:
        paging = self._paging
        if counter := paging.offset or paging.page:
            position = self._start + (len(self._records) if paging.offset else self._pages)
            as_given = str(position) if isinstance(self._first.get(counter), str) else position
            return request.set(counter, as_given) if records else None
        if not paging.next:
            return None
        onward = self._link(page) if paging.next == "link" else self._cursor(page, paging.next, records)
        if onward is None:
            return None
        if paging.param:
            return request.set(paging.param, onward)
        if not isinstance(onward, str) or not re.search(r"[/?]|\.\w+$", onward):
            raise FetchError(
                f"`{paging.next}` is not a URL. If it is a cursor, say where it goes with `param`."
            )
        return self._first.moved(resolved(onward, page.url), self._home)

    def _link(self, page: Page) -> str | None:
        if not page.link and page.filtered and self._pages == 1 and not self._is_complete():
            raise FetchError(
                "No Link header can be seen: CORS hides it unless the server exposes it. "
                "Fetch from a tab of the API's own origin, or page with `page` or `offset`."
            )
        return next_link(page.link)

    def _cursor(self, page: Page, path: str, records: list[Any]) -> Any:
        try:
            cursor, holder = paths.locate(page.data, path)
        except FetchError:
            # Many APIs leave the key out of the last page; on the first, it is more likely a mistake.
            if self._pages == 1 and not self._is_complete() and _may_go_on(page, records):
                raise
            return None
        more = holder.get("hasNextPage") if isinstance(holder, dict) else None
        if cursor is None or cursor is False or cursor in ("", [], {}):
            if more is True:
                raise FetchError(
                    f"`hasNextPage` is true, but `{path}` is empty. Check that it is the cursor."
                )
            return None
        return None if more is False else cursor

    def _counter_start(self) -> int:
        name = self._paging.offset or self._paging.page
        given = self._first.get(name) if name else None
        if given is None and self._paging.page:
            raise FetchError(
                f"Put the first page's `{name}` in the request: some APIs start at 0 and some at 1."
            )
        if given is not None and not re.fullmatch(r"\d+", str(given)):
            raise FetchError(
                f"`{name}` has to be a whole number in the request, so that it can be counted up."
            )
        return int(given or 0)

    def _note_total(self, page: Page) -> None:
        # The first page's, since some APIs give it only there, and give 0 past the end.
        if self._paging.total and not self._pages:
            total, _ = paths.locate(page.data, self._paging.total)
            if not re.fullmatch(r"\d+", str(total)):
                raise FetchError(f"`{self._paging.total}` is not a count: it {paths.describe(total)}.")
            self._total = max(0, int(total) - (self._start if self._paging.offset else 0))

    def _is_complete(self) -> bool:
        return len(self._records) == self._total

    def _stuck(self, what: str) -> FetchError:
        paging = self._paging
        name = paging.param or paging.offset or paging.page
        advice = f"Check that the API calls its parameter `{name}`." if name else f"Check `{paging.next}`."
        return FetchError(f"{what}, so paging does not advance. {advice}")


def next_link(header: str) -> str | None:
    """The target of `rel="next"` in a Link header."""
    for target, attributes in _LINK.findall(header):
        if (rel := _REL.search(attributes)) and "next" in (rel[1] or rel[2] or "").lower().split():
            return str(target)
    return None


def _may_go_on(page: Page, records: list[Any]) -> bool:
    """Whether the page holds anything but its records and their count."""
    others = (value for _, value in paths.leaves(page.data) if value is not records)
    return bool(next_link(page.link)) or any(
        value is True or (value and value != len(records)) for value in others
    )


def _refuse_graphql_errors(data: Any, request: Request) -> None:
    errors = data.get("errors") if isinstance(data, dict) else None
    if not errors or not isinstance(errors, list):
        return
    first = errors[0].get("message") if isinstance(errors[0], dict) else errors[0]
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    raise FetchError(
        f"The answer has GraphQL errors: {quoted(str(first), request.secrets)}{more}. See its `body`."
    )
