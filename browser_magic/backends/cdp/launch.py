"""Starting a browser."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import websocket

from ...errors import ConnectError
from ...waiting import Deadline
from ..transport import PipeTransport, WebSocketTransport
from . import installed, launched, profiles
from .dial import ANSWER_SECONDS, Found, Unreachable, address, dial, parse
from .keeper import remove

HAS_PIPE = os.name == "posix"
#: On Windows a kernel that shuts down ends all its descendants; elsewhere, only its own process group.
KERNEL_ENDS_DESCENDANTS = os.name == "nt"
START_SECONDS = 60.0
PROFILE_SECONDS = 3.0
_END_SECONDS = 15.0
_POLL_SECONDS = 0.02

_HEADLESS = (
    "--headless=new",  # Before Chrome 132, plain --headless is a separate, simpler browser.
    "--window-size=1280,900",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def launch(*, headless: bool | None = None, profile: str | None = None, detached: bool = False) -> Found:
    """Start a browser, or attach to the one that has `profile` open.

    It is visible where there is a display, unless `headless` says otherwise. A visible or `detached` browser
    has a loopback port and outlives this process; any other ends with it.
    """
    if headless is None:
        headless = not installed.has_display()
    if profile is None and not headless:
        profile = "default"
    if profile is not None and (found := _rejoin_open(profile)):
        return found
    if not headless and not installed.has_display():
        raise ConnectError("There is no display to show a browser on.", advice="Launch it with --headless.")

    program = installed.executable()
    ours = headless and not detached
    mode: Literal["pipe", "tied", "free"] = "free" if not ours else "pipe" if HAS_PIPE else "tied"
    if profile is None:
        folder = Path(tempfile.mkdtemp(prefix="browser_magic-"))
        name, leftovers = f"temporary profile {folder.name.partition('-')[2]}", [folder]
    else:
        folder = profiles.folder_of(profile)
        name, leftovers = f"profile {profile}", []
        profiles.forget_tabs(folder)
    if mode == "free":
        leftovers.append(launched.record_of(name))

    switches = _switches(folder, headless=headless, lasting=profile is not None, pipe=mode == "pipe")
    keeper = _Keeper(mode, leftovers, [program, *switches])
    what = f"{'headless ' if headless else ''}{Path(program).stem}"
    try:
        if mode == "pipe":
            how = f"Launched {what} ({name if profile else 'temporary profile'}); it ends with this process."
            return Found(keeper.open_pipe(), how, None, keeper.wait_for_end)
        url = keeper.wait_for_port()
        if mode == "free" and profile and KERNEL_ENDS_DESCENDANTS:
            keeper.process.kill()  # It has no profile to remove, and an orphan is nobody's descendant.
            keeper.wait_for_end()
        return _open_port(url, keeper, what, name, ours)
    except BaseException:
        keeper.abort()
        raise
    finally:
        keeper.log.close()


def _rejoin_open(profile: str) -> Found | None:
    """Attach if the profile is open. A browser that is just starting or ending gets a moment to finish."""
    folder, deadline = profiles.folder_of(profile), Deadline(PROFILE_SECONDS)
    while True:
        with contextlib.suppress(Unreachable):
            return launched.rejoin(f"profile {profile}")
        if not (holder := profiles.holder(folder)):
            return None
        if not deadline.left:
            raise ConnectError(
                f"Profile {profile!r} is open in a browser that has no debugging port ({holder}).",
                advice="Close that one, or use another profile. `browser-magic launch` starts one to share.",
            )
        time.sleep(_POLL_SECONDS * 5)


def _switches(folder: Path, *, headless: bool, lasting: bool, pipe: bool) -> list[str]:
    switches = [f"--user-data-dir={folder}", "--no-first-run", "--no-default-browser-check"]
    # Port 0 would set navigator.webdriver, which some sign-in pages reject.
    switches.append("--remote-debugging-pipe" if pipe else f"--remote-debugging-port={_free_port()}")
    # A desktop's keyring is locked under cron, where the cookies it protects would be thrown away.
    switches += ["--password-store=basic", "--use-mock-keychain"]
    # On Windows, Chrome as administrator and Edge would start again as a process that we know nothing of.
    switches += ["--do-not-de-elevate", "--edge-skip-compat-layer-relaunch"]
    if lasting:
        switches += ["--restore-last-session", "--hide-crash-restore-bubble"]
    if headless:
        switches += _HEADLESS
    # The address bar's hidden pages take most of a start. This switch would replace a user's script's own.
    if headless and not os.environ.get("BROWSER_MAGIC_CHROME"):
        switches.append("--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        switches.append("--no-sandbox")
    return [*switches, "about:blank"]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        return int(placeholder.getsockname()[1])


def _open_port(socket_url: str, keeper: _Keeper, what: str, name: str, ours: bool) -> Found:
    url = parse(socket_url)
    try:
        transport = dial(url, lambda _: None)
    except Unreachable as why:
        raise keeper.failure(f"could not be attached to: {why}") from None

    def quit_browser() -> None:
        """Windows has no signal that lets a browser save its cookies first."""
        atexit.unregister(quit_browser)
        with (
            contextlib.suppress(OSError, websocket.WebSocketException),
            contextlib.closing(WebSocketTransport(socket_url, ANSWER_SECONDS)) as line,
        ):
            line.set_timeout(ANSWER_SECONDS)
            line.send(b'{"id":1,"method":"Browser.close"}')
            next(line.messages(), None)
        keeper.wait_for_end()

    how, endpoint = f"Launched {what} ({name}) at {address(url)}", f"http://{address(url)}"
    if ours:
        atexit.register(quit_browser)
        return Found(transport, f"{how}; it ends with this process.", endpoint, quit_browser)
    launched.remember(name, socket_url)
    process = f", as process {keeper.process.pid}" if keeper.process.returncode is None else ""
    return Found(transport, f"{how}; it stays open{process}.", endpoint)


class _Keeper:
    """Our end of keeper.py, which has a process session of its own so that no interrupt reaches it."""

    def __init__(self, mode: str, leftovers: list[Path], command: list[str]) -> None:
        self._program = command[0]
        self._leftovers = [] if mode == "free" else leftovers
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py"))]
        self.process = subprocess.Popen(
            [*keeper, mode, json.dumps([str(path) for path in leftovers]), *command],
            stdin=subprocess.DEVNULL if mode == "free" else subprocess.PIPE,
            stdout=subprocess.PIPE if mode == "pipe" else subprocess.DEVNULL,
            stderr=self.log,
            bufsize=0,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._ended = threading.Event()
        threading.Thread(target=self._reap, name="browser_magic keeper", daemon=True).start()

    def _reap(self) -> None:
        self.process.wait()
        self._ended.set()

    def open_pipe(self) -> PipeTransport:
        """The pipe, once the browser has answered on it."""
        to_browser, from_browser = self.process.stdin, self.process.stdout
        assert to_browser
        assert from_browser

        def answered() -> bool:
            readable, _, _ = select.select([from_browser], [], [], _POLL_SECONDS)
            return bool(readable) and from_browser.read(1 << 16).endswith(b"\0")

        with to_browser, from_browser:
            with contextlib.suppress(BrokenPipeError):
                to_browser.write(b'{"id":0,"method":"Browser.getVersion"}\0')
            self._wait_until(answered)
            return PipeTransport(os.dup(from_browser.fileno()), os.dup(to_browser.fileno()))

    def wait_for_port(self) -> str:
        """The URL that the browser itself announces, which cannot be that of another on the same port."""
        announcement = re.compile(r"DevTools listening on (ws://\S+)\s")
        self._wait_until(lambda: announcement.search(self._output()))
        return str(announcement.findall(self._output())[0])

    def _wait_until(self, ready: Callable[[], object]) -> None:
        deadline = Deadline(START_SECONDS)
        while not ready():
            if self._ended.wait(_POLL_SECONDS):
                raise self.failure(f"ended as it started, with status {self.process.returncode}")
            if not deadline.left:
                raise self.failure(f"did not start within {START_SECONDS:g} s")

    def _output(self) -> str:
        self.log.seek(0)
        return self.log.read().decode(errors="replace")

    def failure(self, what: str) -> ConnectError:
        said = [line[:300] for line in self._output().splitlines() if line.strip()]
        advice = "Check that it starts by hand, or set BROWSER_MAGIC_CHROME to another browser."
        return ConnectError(f"{self._program} {what}.", said[-4:], advice)

    def abort(self) -> None:
        if self.process.stdin and not HAS_PIPE:
            self.process.stdin.close()  # On Windows, `terminate` would end the keeper and leave its browser.
        else:
            self.process.terminate()
        self.wait_for_end()

    def wait_for_end(self) -> None:
        if not self._ended.wait(_END_SECONDS):
            if sys.platform != "win32":
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        if self.process.stdin:
            self.process.stdin.close()
        for path in self._leftovers:  # A keeper that was killed, as by a kernel on Windows, has left them.
            remove(str(path))
