"""Waiting on conditions. Every wait is a multiple of one unit, which a slow machine can scale."""

import os
import time

#: Seconds.
UNIT = float(os.environ.get("BROWSER_MAGIC_TEST_UNIT", "1"))


def eventually(condition, units=20):
    """The first truthy result of `condition()`. One that fails an assertion is tried again, too."""
    deadline = time.monotonic() + units * UNIT
    while True:
        last_try = time.monotonic() > deadline
        try:
            if result := condition():
                return result
        except AssertionError:
            if last_try:
                raise
        if last_try:
            raise AssertionError(f"Still {result!r} after {units * UNIT:g} s")
        time.sleep(0.02)
