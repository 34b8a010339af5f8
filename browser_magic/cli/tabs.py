"""`tabs`, `launch` and `open`."""

from __future__ import annotations

import click

from ..plaintext import aligned
from .options import Shared
from .output import say, write_json, write_text


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print an array of {number, id, title, url}.")
@click.pass_obj
def tabs(shared: Shared, as_json: bool) -> None:
    """List the open tabs.

    URLs are shown without query, fragment or credentials. Numbers change as tabs open and close; ids last.
    """
    from ..choosing import records

    rows = records(shared.browser().survey().values())
    if as_json:
        write_json(rows)
        return
    table = [["#", "ID", "TITLE", "URL"], *(list(map(str, row.values())) for row in rows)]
    write_text("\n".join(aligned(table, widest=50)))


@click.command()
@click.argument("url", required=False)
@click.option("--headless", is_flag=True, help="No window. This is the default where there is no display.")
@click.option(
    "--profile", metavar="NAME", help="Keep logins under this name. Headless, the default keeps none."
)
@click.pass_obj
def launch(shared: Shared, url: str | None, headless: bool, profile: str | None) -> None:
    """Start a browser and leave it running.

    It prints the browser's endpoint, a free loopback port that later commands find by themselves. Stderr
    names the process to `kill` when you are done. A profile that is already open is attached to.
    """
    from ..browser import launch

    if shared.address():
        raise click.UsageError(
            "`launch` picks a free port on this machine. Leave out --endpoint, --host and --port."
        )
    with launch(headless=headless or None, profile=profile, detached=True) as browser:
        say(browser.how)
        write_text(str(browser.endpoint))
        if url:
            # In place of the blank tab, so that later commands need no -t.
            blank = [tab for tab in browser.tabs() if tab.url == "about:blank"]
            (blank[0].goto if blank else browser.open)(url, timeout=shared.timeout)


@click.command("open")
@click.argument("url")
@click.option(
    "--wait", metavar="CSS", help="Wait for this element, through any sign-in pages (default: 120s)."
)
@click.pass_obj
def open_command(shared: Shared, url: str, wait: str | None) -> None:
    """Load URL in a new tab, and print the tab's id."""
    write_text(shared.browser().open(url, wait, timeout=shared.timeout).id)
