"""Tables out of the page and into it."""

import json
import statistics
import tracemalloc
from datetime import datetime
from functools import partial

from .. import shapes
from ..harness import Figure, Race, Trial, time_of
from ..peers import Pychrome

SUMMARY = "[rows.length, rows.at(-1).email, +rows.at(-1).at, rows.at(-1).paid, rows.at(-1).amount]"


def repeated(work, check, rows):
    """A small table is timed many times over."""
    times = max(1, 2000 // len(rows))
    return Trial(lambda: [work() for _ in range(times)][-1], check, times)


def ours_frame(shape, count, stage):
    stage.tab.eval(shapes.loader(stage, rows := shapes.rows_of(shape, count)))
    yield repeated(lambda: stage.tab.df("window.rows"), shapes.frame_checker(rows), rows)


def pychrome_frame(shape, count, stage):
    import pandas as pd

    peer = Pychrome(stage)
    peer.eval(shapes.loader(stage, rows := shapes.rows_of(shape, count)))

    def work():
        records = json.loads(peer.eval("JSON.stringify(rows)"))
        frame = pd.json_normalize(records) if shape is shapes.nested else pd.DataFrame(records)
        if "at" in frame:
            frame["at"] = pd.to_datetime(frame["at"], format="ISO8601")
        return frame

    yield repeated(work, shapes.frame_checker(rows), rows)


def ours_list(shape, count, stage):
    stage.tab.eval(shapes.loader(stage, rows := shapes.rows_of(shape, count)))
    yield repeated(lambda: stage.tab.eval("window.rows"), shapes.with_dates(rows).__eq__, rows)


def pychrome_list(shape, count, stage):
    peer = Pychrome(stage)
    peer.eval(shapes.loader(stage, rows := shapes.rows_of(shape, count)))

    def work():
        records = json.loads(peer.eval("JSON.stringify(rows)"))
        if "at" in records[0]:
            for record in records:
                record["at"] = datetime.fromisoformat(record["at"])
        return records

    yield repeated(work, shapes.with_dates(rows).__eq__, rows)


def table_to_send():
    import pandas as pd

    rows = shapes.rows_of(shapes.mixed, 100_000)
    summary = [len(rows), *(rows[-1][key] for key in ("email", "at", "paid", "amount"))]
    return pd.DataFrame(shapes.with_dates(rows)), summary.__eq__


def ours_in(stage):
    frame, check = table_to_send()
    yield Trial(lambda: stage.tab.eval(SUMMARY, {"rows": frame}), check)


def pychrome_in(stage):
    peer, (frame, check) = Pychrome(stage), table_to_send()
    frame["at"] = frame["at"].dt.as_unit("ms").astype("int64")
    function = f"""text => {{
        const rows = window.rows = JSON.parse(text); for (const row of rows) row.at = new Date(row.at)
        return {SUMMARY} }}"""
    yield Trial(lambda: peer.call(function, frame.to_json(orient="records", double_precision=15)), check)


def growth(stage):
    def seconds(count):
        trial = next(ours_frame(shapes.mixed, count, stage))
        return statistics.median([time_of(trial) for _ in range(6)][1:])

    small = seconds(100_000)
    return seconds(1_000_000) / small


def peak_memory(stage):
    import pyarrow

    trial = next(ours_frame(shapes.mixed, 100_000, stage))
    trial.work()
    pool = pyarrow.proxy_memory_pool(pyarrow.default_memory_pool())
    pyarrow.set_memory_pool(pool)
    tracemalloc.start()
    size = trial.work().memory_usage(deep=True).sum()
    return (tracemalloc.get_traced_memory()[1] + pool.max_memory()) / size


def out(title, shape, count, frame_target=None, list_target=None, rounds=5):
    for ours, peer, result, target in [
        (ours_frame, pychrome_frame, "a DataFrame", frame_target),
        (ours_list, pychrome_list, "dicts", list_target),
    ]:
        contenders = partial(ours, shape, count), partial(peer, shape, count)
        yield Race(f"{title} to {result}", *contenders, "pychrome", target, rounds=rounds)


CASES = [
    *out("100,000 rows of 10 mixed columns", shapes.mixed, 100_000, 8, 2, rounds=9),
    Race("A DataFrame of 100,000 rows into the page", ours_in, pychrome_in, "pychrome", 5),
    *out("5,000 wide rows (200 columns)", shapes.wide, 5000),
    *out("50,000 nested rows", shapes.nested, 50_000),
    *out("20,000 text-heavy rows", shapes.text, 20_000),
    *out("100,000 sparse rows (6 of 61 keys)", shapes.sparse, 100_000),
    *out("10 rows", shapes.mixed, 10),
    *out("1,000 rows", shapes.mixed, 1000),
    Figure("Time for 1,000,000 rows over that for 100,000", growth, "{:.1f} times", at_most=12),
    Figure("Python's peak memory over the finished frame's", peak_memory, "{:.1f} times", at_most=3),
]
