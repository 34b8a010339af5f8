"""`mcp`."""

from __future__ import annotations

import importlib.util

import click

from .options import Shared


@click.command()
@click.pass_obj
def mcp(shared: Shared) -> None:
    """Serve these operations to an AI agent, over MCP on stdio.

    It attaches at the first tool call and keeps that connection, so names, bridges and watches last between
    calls. --tab and --timeout set the tools' defaults. It needs the package's `mcp` extra.
    """
    if not importlib.util.find_spec("mcp"):
        raise click.ClickException(
            "This needs the `mcp` extra. In a clone of the project: pip install '.[mcp]'"
        )
    from ..mcp.server import serve
    from ..mcp.session import Session

    serve(Session(shared.address(), shared.target, shared.seconds))
