"""python -m benchmarks.soak [--seconds N] [--seed N]: prints its figures, and fails if a check does."""

import argparse
import os
import random
import sys
import tempfile
import time

from tests.support import Chrome, Site

from .faults import ENDING, PASSING, Group
from .gauges import gauges
from .load import BRIDGES_PER_TAB, RATE, TABS, Ledger

STEADY_TABS = 2
CALM_SECONDS = 1.5
#: Tabs send nothing between a fault and their new bridges.
LEAST_RATE = 0.9 * RATE


def shuffled_rounds(chance):
    while True:
        yield from chance.sample(PASSING + ENDING, len(PASSING + ENDING))


def soak(endpoint, urls, seconds, chance, ledger):
    """Only passing faults befall the steady tabs. Returns the gauges, and how long the load lasted."""
    steady, rough = (Group(endpoint, part, ledger) for part in (urls[:STEADY_TABS], urls[STEADY_TABS:]))
    began, everything = time.monotonic(), steady.tabs + rough.tabs
    watched = gauges([loaded.tab for loaded in steady.tabs])
    for fault in shuffled_rounds(chance):
        calm_until = time.monotonic() + CALM_SECONDS
        while time.monotonic() < calm_until:
            chance.choice(everything).use()
            time.sleep(0.05)
        for gauge in watched:
            gauge.readings.append(gauge.read())
        if ledger.problems or (time.monotonic() - began > seconds and len(watched[0].readings) > 1):
            break
        fault(chance.choice(everything if fault in PASSING else rough.tabs), rough)
        ledger.counts["faults"] += 1
    for loaded in everything:
        for ticker in loaded.tickers:
            ticker.bridge.request_stop()
    lasted = time.monotonic() - began
    for loaded in everything:
        loaded.finish("stopped")
    for group in (steady, rough):
        group.browser.close()
    return watched, lasted


def report(watched, lasted, ledger):
    """Print the table, and return whether every check passed."""
    counts, rate = ledger.counts, ledger.counts["messages"] / lasted
    rows = [
        ("Load", f"{TABS * BRIDGES_PER_TAB} bridges over {TABS} tabs for {lasted:.0f} s", "", True),
        ("Evals, faults", f"{counts['evals']:,}, {counts['faults']:,}", "", True),
        (
            "Messages",
            f"{counts['messages']:,}, or {rate:,.0f} a second",
            f"at least {LEAST_RATE:,.0f}",
            rate >= LEAST_RATE,
        ),
        ("Lost, repeated, out of order or wrong", len(ledger.problems), "none", not ledger.problems),
    ]
    for gauge in watched if len(watched[0].readings) > 1 else ():
        early, late = gauge.levels()
        figure = f"{round(early, 1):g} early, {round(late, 1):g} late"
        rows.append(
            (gauge.title, figure, f"grows by at most {gauge.may_grow}", late - early <= gauge.may_grow)
        )
    print("| Measure | Figure | Check |\n|---|---|---|")
    for title, figure, check, passed in rows:
        print(f"| {title} | {figure} | {check}{'' if passed else ' **failed**'} |")
    for problem in ledger.problems[:20]:
        print(problem, file=sys.stderr)
    return all(row[-1] for row in rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    options, ledger = parser.parse_args(), Ledger()
    with tempfile.TemporaryDirectory() as home, Chrome() as chrome, Site() as site:
        os.environ["BROWSER_MAGIC_HOME"] = home
        urls = [f"http://tab{number}.localhost:{site.port}/" for number in range(TABS)]
        figures = soak(chrome.endpoint, urls, options.seconds, random.Random(options.seed), ledger)
    return not report(*figures, ledger)


if __name__ == "__main__":
    sys.exit(main())
