"""`python -m browser_magic.demo` prints the demo app's URL and serves it until Ctrl-C."""

import contextlib
import time

from . import serve

with serve() as app, contextlib.suppress(KeyboardInterrupt):
    print(app.url, flush=True)
    while True:
        time.sleep(60)
