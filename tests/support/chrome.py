"""A headless browser of the test's own, started without the product's help."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from browser_magic.backends.cdp import installed

from .waits import eventually

QUIET_SWITCHES = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    # Their hidden pages take two thirds of a start's CPU time.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
)

#: The first line for a child Python that has no BROWSER_MAGIC_ENDPOINT: keeps it off the user's own browser.
STAY_PRIVATE = "from browser_magic.backends.cdp import discover as _d; _d.default_places = _d.Places\n"


def quiet_executable(folder):
    """A program for BROWSER_MAGIC_CHROME: the installed browser, kept off the network."""
    program = folder / "chromium"
    program.write_text(f'#!/bin/sh\nexec {shlex.join([installed.executable(), *QUIET_SWITCHES])} "$@"\n')
    program.chmod(0o755)
    return program


class Chrome:
    """`endpoint` is its http:// address on a free loopback port, and `ws_url` the browser's socket."""

    def __init__(self, *switches, headless=True):
        self.profile = Path(tempfile.mkdtemp(prefix="browser_magic-test-"))
        self.downloads = self.profile / "downloads"
        for folder in (self.downloads, self.profile / "Default"):
            folder.mkdir()
        preferences = {"download": {"default_directory": str(self.downloads)}}
        (self.profile / "Default/Preferences").write_text(json.dumps(preferences))
        command = [installed.executable(), "--remote-debugging-port=0", *QUIET_SWITCHES]
        command += [f"--user-data-dir={self.profile}", "--window-size=1280,900", "--password-store=basic"]
        command += ["--headless"] if headless else []
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        self.log = self.profile / "stderr.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *switches, "about:blank"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={**os.environ, "TMPDIR": str(self.profile)},
                start_new_session=True,
            )
        try:
            port, path = eventually(self._announcement, 60)
        except BaseException:
            self.close()
            raise
        self.port = int(port)
        self.endpoint = f"http://127.0.0.1:{port}"
        self.ws_url = f"ws://127.0.0.1:{port}{path}"

    def _announcement(self):
        said = self.log.read_text(errors="replace")
        if self.process.poll() is not None:
            raise RuntimeError(f"The browser ended as it started:\n{said}")
        found = re.search(r"DevTools listening on ws://127.0.0.1:(\d+)(\S+)\s", said)
        return found and found.groups()

    def kill(self):
        """`kill -9` the browser and its helpers."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.profile, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
