"""The `browser-magic` command. Each command's module is loaded when it is used."""

from __future__ import annotations

import importlib
import os
import sys

import click

from ..errors import BrowserMagicError, ScriptError
from . import interrupts
from .options import Shared, shared_options
from .output import complain

#: The module that holds each command, as `NAME` or `NAME_command`, in the order of the help text.
_MODULES = {
    "tabs": "tabs",
    "launch": "tabs",
    "open": "tabs",
    "eval": "scripts",
    "bridge": "scripts",
    "fetch": "data",
    "download": "data",
    "inspect": "data",
    "shot": "data",
    "html": "data",
    "computed": "data",
    "mcp": "agents",
    "serve": "hub",
    "snippet": "hub",
    "bus": "hub",
}

_EXAMPLES = """\b
Examples:
  browser-magic launch https://example.com
  browser-magic tabs
  browser-magic -t example eval 'document.title'
  browser-magic fetch /api/orders --items items --next next > orders.json
  echo '{"data":7}' | browser-magic bridge \\
      'for await (const n of messages) send(n * 2)'

`browser-magic COMMAND --help` has each command's options and output.
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f".{_MODULES[cmd_name]}", __name__)
        command: click.Command = getattr(module, f"{cmd_name}_command", None) or getattr(module, cmd_name)
        _accept_shared_options(command)
        if _MODULES[cmd_name] != "hub":
            command.epilog = (
                "`browser-magic --help` explains --endpoint, --tab, --timeout and the exit status."
            )
        return command


def _accept_shared_options(command: click.Command) -> None:
    taken = {flag for parameter in command.params for flag in parameter.opts}
    command.params += [option for option in shared_options(hidden=True) if taken.isdisjoint(option.opts)]
    for subcommand in getattr(command, "commands", {}).values():
        _accept_shared_options(subcommand)


@click.group(
    "browser-magic",
    cls=_Commands,
    params=list(shared_options(hidden=False)),
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="browser-magic")
def cli() -> None:
    """Run JavaScript in a browser tab, with that tab's logins, and read the page's data.

    Commands attach to a running browser; only `launch` starts one. Without --endpoint they try
    BROWSER_MAGIC_ENDPOINT (if set, nothing else), a browser from `launch`, 127.0.0.1:9222, then your everyday
    Chrome if chrome://inspect/#remote-debugging is on. The options below may also follow the command.

    Only data goes to stdout. JSON there is always valid: dates are ISO text, NaN is null, big integers are
    exact and bytes are base64. Console lines and errors go to stderr.

    Exit status: 0 success; 2 the script threw or did not compile; 1 anything else, usage errors too.
    """


def main() -> None:
    if None in (sys.stdin, sys.stdout):  # Or the browser's socket would be given its descriptor.
        sys.exit("Error: stdin or stdout is closed. Redirect it to /dev/null instead.")
    interrupts.install()
    sys.exit(_run())


def _run() -> int:
    """Not click's own runner, which exits 2 for a usage error and prints on Ctrl-C."""
    try:
        with cli.make_context("browser-magic", sys.argv[1:], obj=Shared()) as context:
            cli.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.ClickException as error:
        error.show()
    except BrowserMagicError as error:
        complain(error)
        return 2 if isinstance(error, ScriptError) else 1
    except KeyboardInterrupt:
        pass
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            complain(error)
        # Or Python would try again to flush stdout as it exits, and report that.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    else:
        return 0
    return 1
