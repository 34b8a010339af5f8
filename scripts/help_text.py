"""Every command's --help as Markdown, which `make docs` puts in docs/cli.md."""

from collections.abc import Iterator

import click

from browser_magic.cli import cli


def reference() -> str:
    return "\n".join(
        _sections(cli.make_context("browser-magic", [], resilient_parsing=True, terminal_width=100))
    )


def _sections(context: click.Context) -> Iterator[str]:
    yield f"### `{context.command_path}`\n\n```text\n{context.get_help()}\n```\n"
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from _sections(click.Context(group.get_command(context, name), context, name))
