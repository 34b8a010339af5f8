"""Requests that the page makes for us. The checks on a response are in page/request.js."""

from __future__ import annotations

import dataclasses
import difflib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from ..errors import BrowserMagicError, FetchError
from ..progress import Progress
from ..waiting import Deadline
from . import bodies, paths
from .item import Item
from .masking import quoted
from .paging import Page, Paging, Walk
from .request import Request, RequestOptions
from .tools import call_tool

if TYPE_CHECKING:
    from ..frame import Frame

_PAGING = [each.name for each in dataclasses.fields(Paging)]


class FetchAllOptions(RequestOptions, total=False):
    raw: bool
    df: bool
    timeout: float | None
    items: str | None


class FetchOptions(FetchAllOptions, total=False):
    next: str | None
    param: str | None
    offset: str | None
    page: str | None
    max_pages: int | None
    total: str | None


def fetch(frame: Frame, target: str | Item, options: FetchOptions) -> Any:
    _check(options, FetchOptions.__annotations__)
    given: Mapping[str, Any] = options
    paging = Paging(**{name: given.get(name) for name in _PAGING})
    request, deadline = Request.build(target, options), Deadline(options.get("timeout"))
    rules = {"raw": options.get("raw"), "json": paging.wanted or options.get("df"), "retry": paging.goes_on}

    def read(request: Request) -> Page:
        return _page(request, call_tool(frame, "request", deadline, *_arguments(request, rules)), rules)

    if paging.wanted:
        return _shaped(frame, Walk(paging, request, read).records(), options)
    return _shaped(frame, read(request).data, options)


def fetch_all(frame: Frame, targets: Iterable[str | Item], concurrency: int, options: FetchAllOptions) -> Any:
    _check(options, FetchAllOptions.__annotations__)
    if isinstance(targets, str | Item) or not isinstance(targets, Iterable):
        raise FetchError("fetch_all takes a list of URLs. For one, use fetch.")
    if not isinstance(concurrency, int) or not 1 <= concurrency <= 100:
        raise FetchError("`concurrency` is a whole number from 1 to 100.")
    requests = [Request.build(target, options) for target in targets]
    paging = Paging(items=options.get("items"))
    rules = {"raw": options.get("raw"), "json": paging.wanted or options.get("df")}
    results: list[Any] = [FetchError("This request had not finished.")] * len(requests)
    progress, done = Progress(), 0

    def take(number: int, answer: dict[str, Any]) -> None:
        nonlocal done
        try:
            page = _page(requests[number], answer, rules)
            results[number] = paging.records_of(page, requests[number]) if paging.wanted else page.data
        except FetchError as error:
            results[number] = error
        done += 1
        progress.update(f"{done:,} of {len(requests):,} requests")

    try:
        with progress:
            batch = [_arguments(request, rules) for request in requests]
            call_tool(frame, "requestAll", Deadline(options.get("timeout")), batch, concurrency, take)
    except (BrowserMagicError, KeyboardInterrupt) as error:
        vars(error)["partial"] = results
        raise
    if failed := [number for number, result in enumerate(results) if isinstance(result, FetchError)]:
        first = results[failed[0]]
        cause = (
            f"{len(failed):,} of {len(results):,} requests failed; the error's `partial` has the others. "
            f"The first is number {failed[0]}: {first}"
        )
        raise FetchError(cause, url=first.url, status=first.status, body=first.body, partial=results)
    if options.get("df") and (paging.wanted or all(map(_is_rows, results))):
        results = [record for records in results for record in records]
    return _shaped(frame, results, options)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(row, dict | list) for row in value)


def _check(options: Mapping[str, Any], known: Iterable[str]) -> None:
    for name in options.keys() - set(known):
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean `{close[0]}`?" if close else f"There are: {', '.join(known)}."
        raise FetchError(f"There is no keyword `{name}` here. {hint}")
    if options.get("raw") and any(options.get(name) for name in ("df", *_PAGING)):
        raise FetchError("`raw` gives one unparsed file, so it does not go with `df` or with paging.")


def _arguments(request: Request, rules: Mapping[str, Any]) -> list[Any]:
    """Those of `checkedRequest` in the page."""
    init = {"method": request.method, "headers": request.headers, "body": request.body}
    credentials = {"credentials": request.credentials} if request.credentials else {}
    return [request.url, init | credentials, {**rules, "pinned": request.pinned}]


def _page(request: Request, answer: dict[str, Any], rules: Mapping[str, Any]) -> Page:
    headers, url, status = answer["headers"], answer["url"], answer["status"]
    described = (answer["body"], url, headers.get("content-type", ""), headers.get("content-disposition", ""))
    if answer["problem"]:
        body = bodies.parse_leniently(*described) if status else None
        said = _explanation(body, described[2], request) if status not in (401, 403) else ""
        raise FetchError(answer["problem"] + said, url=url, status=status, body=body)
    try:
        data = (
            bodies.as_file(*described)
            if rules["raw"]
            else bodies.parse(*described, want_json=bool(rules["json"]))
        )
    except FetchError as error:
        error.status = status
        raise
    return Page(data, answer["asked"], url, status, headers["link"], answer["filtered"])


def _explanation(body: Any, content_type: str, request: Request) -> str:
    """What a server says in the usual places of an error's body."""
    texts = [body] if bodies.media_type(content_type) == "text/plain" else []
    texts += [
        paths.find(body, path) for path in ("message", "detail", "error.message", "errors.0.message", "error")
    ]
    text = next((each for each in texts if each and isinstance(each, str)), "")
    return f" It says: {quoted(text, request.secrets)}" if text else ""


def _shaped(frame: Frame, value: Any, options: FetchAllOptions) -> Any:
    if not options.get("df"):
        return value
    if isinstance(value, dict) and not all(isinstance(column, list) for column in value.values()):
        # Lists beside other things are records in an envelope, and the error names them.
        if any(isinstance(each, list) for _, each in paths.leaves(value)):
            paths.records_at(value, "")
        value = [value]
    return frame.to_frame(value)
