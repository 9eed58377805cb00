"""Run benchmark suites and print a Markdown table for each: python -m benchmarks --help."""

import argparse
import importlib
import pkgutil
from pathlib import Path

from benchmarks import suites
from benchmarks.harness import Figure


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def row(figure: Figure) -> str:
    peer = ratio = ""
    if figure.peer_value:
        peer = f"{figure.peer}: {number(figure.peer_value)}"
        ratio = number(float(f"{figure.value / figure.peer_value:.3g}"))
    verdict = {True: " (met)", False: " (**missed**)", None: ""}[figure.met]
    cells = [figure.job, f"{number(figure.value)} {figure.unit}", peer, ratio]
    return f"| {' | '.join(cells)} | {figure.target}{verdict} |"


def main() -> None:
    known = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(known)}; by default all")
    parser.add_argument("--data", type=Path, help="the folder of real histories")
    options = parser.parse_args()
    for name in options.suites or known:
        if name not in known:
            parser.error(f"there is no suite called {name}")
        print(f"\n## {name}\n\n| Job | nechain | Peer | Ratio | Target |\n|---|---|---|---|---|")
        for figure in importlib.import_module(f"benchmarks.suites.{name}").measure(options.data):
            print(row(figure), flush=True)


if __name__ == "__main__":
    main()
