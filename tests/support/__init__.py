"""What tests share: browsers and servers of their own, and ways to wait."""

from .chrome import QUIET_SWITCHES, STAY_PRIVATE, Chrome, quiet_executable
from .site import Request, Response, Site
from .waits import UNIT, eventually

__all__ = [
    "QUIET_SWITCHES",
    "STAY_PRIVATE",
    "UNIT",
    "Chrome",
    "Request",
    "Response",
    "Site",
    "eventually",
    "quiet_executable",
]
