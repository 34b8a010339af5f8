"""A program that runs one browser and clears up after it, also when the Python that asked has been killed.

    keeper.py pipe|tied|free LEFTOVERS COMMAND...

With `pipe`, standard input and output become the browser's debugging pipe. With `tied`, the browser is ended
when standard input closes. LEFTOVERS is a JSON list of the files and folders to remove at the end.
It runs without site-packages, so it imports only the standard library.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time


def keep(mode: str, leftovers: str, *command: str) -> int:
    pipe = (3, 4) if mode == "pipe" else ()
    for ours, theirs in enumerate(pipe):
        os.dup2(ours, theirs)
    try:
        browser = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, pass_fds=pipe)
        if pipe:
            for descriptor in (0, 1, *pipe):  # Or Python would not see the pipe close when the browser dies.
                os.close(descriptor)
        signal.signal(signal.SIGTERM, lambda *_: browser.terminate())
        if mode == "tied":
            threading.Thread(target=_end_with_input, args=(browser,), daemon=True).start()
        return browser.wait()
    except OSError as error:
        print(error, file=sys.stderr)
        return 1
    finally:
        for path in json.loads(leftovers):
            remove(path)


def _end_with_input(browser: "subprocess.Popen[bytes]") -> None:
    os.read(0, 1)
    browser.terminate()


def remove(path: str) -> None:
    """A file or folder, to which the browser's helper processes may go on writing for a moment."""
    for _ in range(20):
        with contextlib.suppress(OSError):
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)
        if not os.path.exists(path):
            return
        time.sleep(0.1)


if __name__ == "__main__":
    sys.exit(keep(*sys.argv[1:]))
