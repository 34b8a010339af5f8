"""What must stay flat."""

import contextlib
import gc
import statistics
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from browser_magic.settings import MB

from .load import BRIDGES_PER_TAB, TABS


@dataclass
class Gauge:
    title: str
    read: Callable
    may_grow: float
    readings: list = field(default_factory=list)

    def levels(self):
        """The medians of the second quarter of the run, which is warm, and of the last."""
        quarter = max(1, len(self.readings) // 4)
        return [
            statistics.median(part) for part in (self.readings[quarter:][:quarter], self.readings[-quarter:])
        ]


def _memory():
    gc.collect()
    return psutil.Process().memory_info().rss / MB


def _heap(tab):
    tab.cdp.HeapProfiler.collectGarbage()
    usage = tab.cdp.Runtime.getHeapUsage()
    tab.cdp.stop()
    return (
        usage["usedSize"] + usage.get("embedderHeapUsedSize", 0) + usage.get("backingStorageSize", 0)
    ) / MB


def _site_connections():
    """The site shares this process, and has a thread and a descriptor for each of its connections."""
    return sum("process_request" in thread.name for thread in threading.enumerate())


def _histories():
    """A history that has outgrown its cache holds one temporary file."""
    return min(TABS * BRIDGES_PER_TAB, sum("etilqs_" in path for path in _open_paths()))


def _open_paths():
    for link in Path("/dev/fd").iterdir():
        with contextlib.suppress(OSError):
            yield str(link.readlink())


def gauges(steady_tabs):
    """The heap is that of the tabs that never load again, where a leak would add up."""
    return [
        # After large transfers the allocator keeps up to about this much, in steps that come at any time.
        Gauge("Python's memory, MB", _memory, 25),
        Gauge("Threads", lambda: threading.active_count() - _site_connections(), 2),
        Gauge(
            "File descriptors, less one for each history on disk",
            lambda: psutil.Process().num_fds() - _histories() - _site_connections(),
            2,
        ),
        Gauge("A page's heap, MB", lambda: max(map(_heap, steady_tabs)), 1),
    ]
