"""What a notebook's user waits for, measured from outside a real kernel."""

import statistics
import tempfile
import time
from pathlib import Path

from ..harness import Figure


def kernel_in(stage):
    from tests.support.kernel import Kernel

    folder = Path(stage.stack.enter_context(tempfile.TemporaryDirectory()))
    return stage.stack.enter_context(Kernel(folder, {"BROWSER_MAGIC_ENDPOINT": stage.chrome.endpoint}))


def milliseconds(work):
    start = time.perf_counter()
    assert work()
    return (time.perf_counter() - start) * 1000


def load_ext(stage):
    def once(kernel):
        kernel.run("pass")
        return milliseconds(lambda: kernel.run("%load_ext browser_magic"))

    return statistics.median(once(kernel_in(stage)) for _ in range(3))


def completion(stage):
    """The slowest of these places, each by its median."""
    kernel = kernel_in(stage)
    kernel.run(
        f"%load_ext browser_magic\n%browser goto {stage.site.url}\n%jseval const rows = [{{amount: 1}}]"
    )
    wanted = {
        "": "magic",
        "docu": "document",
        "document.body.": "document.body.id",
        "rows[0].": "rows[0].amount",
    }

    def median(typed, whole):
        def complete():
            return f"%%jseval\n{whole}" in kernel.complete(f"%%jseval\n{typed}")

        return statistics.median(milliseconds(complete) for _ in range(9))

    return max(map(median, wanted, wanted.values()))


CASES = [
    Figure("%load_ext in a new kernel", load_ext, "{:.0f} ms", at_most=100),
    Figure("Completion from the live page", completion, "{:.0f} ms", at_most=50),
]
