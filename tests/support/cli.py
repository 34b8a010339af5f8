"""The installed `browser-magic` command, as a real process."""

import contextlib
import subprocess
import sysconfig
from pathlib import Path

from .waits import UNIT

PROGRAM = str(Path(sysconfig.get_path("scripts"), "browser-magic"))


def run(*arguments, stdin="", **options):
    """Run it to its end. `stdin` is text or bytes; `stdout` and `stderr` are of the same kind."""
    return subprocess.run(
        [PROGRAM, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        encoding="utf-8" if isinstance(stdin, str) else None,
        timeout=60 * UNIT,
        **options,
    )


@contextlib.contextmanager
def start(*arguments):
    """Start it with three line-buffered text pipes. It is killed at the end of the block."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([PROGRAM, *map(str, arguments)], encoding="utf-8", bufsize=1, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
