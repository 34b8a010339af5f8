"""Where Chrome, Chromium, Edge and Brave keep their programs and everyday profiles on each system."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from ...errors import ConnectError

_COMMANDS = (
    "google-chrome-stable",
    "google-chrome",
    "chromium",
    "chromium-browser",
    "microsoft-edge",
    "brave-browser",
    "brave",
)
_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge", "Brave Browser")
_MAC_FOLDERS = ("Google/Chrome", "Chromium", "Microsoft Edge", "BraveSoftware/Brave-Browser")
_LINUX_FOLDERS = ("google-chrome", "chromium", "microsoft-edge", "BraveSoftware/Brave-Browser")
_WINDOWS_FOLDERS = {
    "Google/Chrome": "chrome.exe",
    "Chromium": "chrome.exe",
    "Microsoft/Edge": "msedge.exe",
    "BraveSoftware/Brave-Browser": "brave.exe",
}


def executable() -> str:
    """The browser to launch: BROWSER_MAGIC_CHROME, or the first one that is installed."""
    from shutil import which

    if chosen := os.environ.get("BROWSER_MAGIC_CHROME"):
        if path := which(os.path.expanduser(chosen)):
            return path
        raise ConnectError(
            f"BROWSER_MAGIC_CHROME is {chosen!r}, which is not a program.",
            advice="Set it to the browser's executable file, or unset it.",
        )
    for candidate in _candidates(sys.platform):
        if path := which(candidate):
            return path
    raise ConnectError(
        "There is no Chrome, Chromium, Edge or Brave to launch.",
        advice="Install one (Debian: apt install chromium), or set BROWSER_MAGIC_CHROME to its executable.",
    )


def _candidates(platform: str) -> list[str]:
    if platform == "darwin":
        roots = ("/Applications", Path.home() / "Applications")
        return [f"{root}/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS for root in roots]
    if platform == "win32":
        names = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
        return [
            str(Path(os.environ[name], folder, "Application", program))
            for folder, program in _WINDOWS_FOLDERS.items()
            for name in names
            if name in os.environ
        ]
    return list(_COMMANDS)


def everyday_profiles(platform: str = sys.platform) -> list[Path]:
    """The folders in which a browser with the chrome://inspect switch on writes its port."""
    home = Path.home()
    if platform == "darwin":
        return [home / "Library/Application Support" / folder for folder in _MAC_FOLDERS]
    if platform == "win32":
        local = Path(os.environ.get("LOCALAPPDATA") or home / "AppData/Local")
        return [local / folder / "User Data" for folder in _WINDOWS_FOLDERS]
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    return [*(config / folder for folder in _LINUX_FOLDERS), home / "snap/chromium/common/chromium"]


def has_display() -> bool:
    if sys.platform in ("darwin", "win32"):
        return True
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
