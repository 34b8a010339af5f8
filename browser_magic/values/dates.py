"""JavaScript's milliseconds as datetimes in the page's time zone."""

from __future__ import annotations

import functools
from datetime import UTC, datetime, timedelta, tzinfo

from .payload import Opaque

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)


@functools.cache
def zone_named(name: str) -> tzinfo:
    """An IANA zone or a `+01:00` offset. One that Python does not know gives UTC: the instant stays right."""
    from zoneinfo import ZoneInfo

    try:
        return (datetime.strptime(name, "%z").tzinfo or UTC) if name[0] in "+-" else ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return UTC


def from_milliseconds(milliseconds: float, zone: tzinfo | None) -> datetime | Opaque:
    """With no `zone`, the inverse of `to_milliseconds` for a naive datetime."""
    if zone and 0 <= milliseconds < 4e12:  # Here a float of seconds still holds every millisecond.
        return datetime.fromtimestamp(milliseconds / 1000, zone)
    try:
        instant = _EPOCH + int(milliseconds) * _MILLISECOND
    except OverflowError:
        return Opaque(f"Date {milliseconds:.0f} ms, outside the years 1 to 9999")
    try:
        return instant.astimezone(zone) if zone else instant.replace(tzinfo=None)
    except OverflowError:
        return instant


def to_milliseconds(moment: datetime) -> int:
    """Since 1970; for a naive datetime, as if its wall time were UTC."""
    return (moment - (_NAIVE_EPOCH if moment.utcoffset() is None else _EPOCH)) // _MILLISECOND
