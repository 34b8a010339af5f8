"""python -m benchmarks [WORD ...]: run the cases whose module or title has one of the words, or all."""

import importlib
import pkgutil
import sys

from . import cases
from .harness import Race, run_figure, run_race


def duration(seconds):
    if seconds is None:
        return ""
    scale, unit = next(
        pair for pair in [(1, "s"), (1e3, "ms"), (1e6, "µs")] if seconds * pair[0] >= 1 or pair[0] == 1e6
    )
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 999 else f"{seconds * scale:,.0f} {unit}"


def row_of(case):
    if isinstance(case, Race):
        ours, peer, floor = run_race(case)
        ratio, target = peer / ours, f"{case.at_least:.3g}x" if case.at_least else ""
        missed = ratio < (case.at_least or 0)
        cells = [
            duration(ours),
            f"{case.peer_name} {duration(peer)}",
            duration(floor),
            f"{ratio:,.{1 + (ratio < 2)}f}x",
        ]
    else:
        value = run_figure(case)
        missed = value < (case.at_least or 0) or (case.at_most is not None and value > case.at_most)
        bounds = [("at least", case.at_least), ("at most", case.at_most)]
        target = ", ".join(f"{word} {bound:,g}" for word, bound in bounds if bound is not None)
        cells = [case.form.format(value), "", "", ""]
    return [case.title, *cells, target + (" **missed**" if missed else "")]


def main(words):
    failed = False
    print("| Work | Ours | Against | Floor | Times faster | Target |\n|---|---|---|---|---|---|")
    for module in pkgutil.iter_modules(cases.__path__):
        for case in importlib.import_module(f"{cases.__name__}.{module.name}").CASES:
            if not words or any(word == module.name or word.lower() in case.title.lower() for word in words):
                try:
                    print(f"| {' | '.join(row_of(case))} |", flush=True)
                except RuntimeError as error:
                    failed = True
                    print(f"{case.title} failed:\n{error}", file=sys.stderr, flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
