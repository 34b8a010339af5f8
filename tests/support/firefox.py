"""A headless Firefox of the test's own. It has no debugging port: its first page has to dial in."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

_PREFERENCES = {
    "dom.disable_open_during_load": False,
    "dom.allow_scripts_to_close_windows": True,
    "dom.popup_maximum": -1,
    "dom.max_script_run_time": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.preonboarding.enabled": False,
    "browser.aboutwelcome.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "datareporting.policy.dataSubmissionEnabled": False,
    "termsofuse.bypassNotification": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 1,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
}


class Firefox:
    """Opens `url`. All but loopback goes to the proxy `dead_endpoint`, which keeps it off the network."""

    def __init__(self, url, dead_endpoint):
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        if not program:
            pytest.skip("Firefox is not installed")
        self.profile = Path(tempfile.mkdtemp(prefix="browser_magic-test-"))
        host, port = dead_endpoint.split(":")
        preferences = dict(_PREFERENCES)
        for scheme in ("http", "ssl"):
            preferences |= {f"network.proxy.{scheme}": host, f"network.proxy.{scheme}_port": int(port)}
        lines = [f"user_pref({json.dumps(entry)[1:-1]});\n" for entry in preferences.items()]
        (self.profile / "user.js").write_text("".join(lines))
        self.process = subprocess.Popen(
            [program, "--headless", "--no-remote", "--profile", self.profile, url],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": str(self.profile), "TMPDIR": str(self.profile)},
            start_new_session=True,
        )

    def kill(self):
        """`kill -9` the browser and its helpers."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def page_processes(self):
        """The processes that hold pages."""
        found = set()
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.name().startswith(("Isolated Web", "Web Content")):
                    found.add(process)
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.profile, ignore_errors=True)
