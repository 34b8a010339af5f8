"""The options that every command takes, before or after its name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from ..durations import seconds
from .output import say

if TYPE_CHECKING:
    from ..browser import Browser
    from ..frame import Frame
    from ..tab import Tab

DEFAULT_SECONDS = 30.0


frame_option = click.option("--frame", metavar="FRAME", help="Run in the frame with this in its name or URL.")


class Duration(click.ParamType):  # type: ignore[type-arg]  # Generic only in recent versions of click.
    """Seconds, from `30`, `30s`, `500ms`, `5m` or `1h`."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return seconds(str(value))
        except ValueError as error:
            self.fail(f"it cannot be {value!r}: {error}", param, ctx)


class Shared:
    """Their values, None where not given. A command gets this with `@click.pass_obj`."""

    endpoint: str | None = None
    host: str | None = None
    port: int | None = None
    target: str | None = None
    timeout: float | None = None

    @property
    def seconds(self) -> float:
        """The timeout of a command that is expected to end by itself."""
        return self.timeout or DEFAULT_SECONDS

    def address(self) -> str | None:
        if self.host is None and self.port is None:
            return self.endpoint
        if self.endpoint is not None:
            raise click.UsageError("Give --endpoint, or --host and --port, but not both.")
        host = (self.host or "127.0.0.1").strip("[]")
        return f"{f'[{host}]' if ':' in host else host}:{9222 if self.port is None else self.port}"

    def browser(self) -> Browser:
        """The running browser, which is let go when the command ends."""
        from ..browser import connect

        browser = connect(self.address(), launch=False, say=say)
        return click.get_current_context().with_resource(browser)

    def tab(self) -> Tab:
        return self.browser().tab(self.target)

    def frame(self, selector: str | None) -> Frame:
        return self.tab() if selector is None else self.tab().frame(selector, timeout=self.timeout)


def _remember(context: click.Context, option: click.Parameter, value: object) -> None:
    if value is not None:
        setattr(context.ensure_object(Shared), str(option.name), value)


def shared_options(*, hidden: bool) -> Iterator[click.Option]:
    def option(*flags: str, **details: Any) -> click.Option:
        return click.Option(flags, expose_value=False, callback=_remember, hidden=hidden, **details)

    yield option(
        "--endpoint", metavar="ADDRESS", help="The browser: a port, host:port, or http:// or ws:// URL."
    )
    yield option("--host", metavar="HOST", help="The browser's host, in place of --endpoint.")
    yield option(
        "--port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="The browser's port; on `serve`, the hub's.",
    )
    yield option(
        "-t",
        "--tab",
        "--target",
        "target",
        metavar="TAB",
        help="A number, id or name from `tabs`, or part of a title or URL. Needed if there are several.",
    )
    yield option(
        "--timeout",
        type=Duration(),
        help="Such as 30, 30s, 500ms or 5m. It stops the work in the page. Default: 30s; `bridge`: none.",
    )


def read_text(path: str) -> str:
    """The text of a file, or of stdin for `-`."""
    try:
        with click.open_file(path, encoding="utf-8-sig") as file:
            return str(file.read())
    except OSError as error:
        raise click.ClickException(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise click.ClickException(
            f"{'stdin' if path == '-' else path} is not UTF-8. Save it as UTF-8."
        ) from None
