"""Run the races: `python -m benchmarks [NAME ...]`.

A name may be a pattern, such as "fit-*". A run with no names does every race
and rewrites results.json, from which the book's appendix is drawn.
"""

import json
import platform
import sys
import time
import warnings
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from typing import Any

import cpuinfo

from benchmarks import boosting, costs, linear
from benchmarks.race import run
from mlnotes.engine.threads import core_count

RESULTS = Path(__file__).with_name("results.json")
RACES = boosting.WORKLOADS | linear.WORKLOADS
LIBRARIES = "mlnotes numpy numba sklearn xgboost lightgbm".split()


def report(name: str, result: dict[str, Any]) -> None:
    verdict = "" if result["met"] else f"  MISSES {result['target']:g}x"
    print(f"{name}: {result['ratio']:.2f}x{verdict}  ({result['about']})")
    for contender, seconds in result["seconds"].items():
        loss = result["losses"].get(contender)
        held_out = "" if loss is None else f"  loss {loss:.5g}"
        print(f"  {contender:>18} {seconds * 1000:11.3f} ms{held_out}")


def report_cost(name: str, cost: dict[str, Any]) -> None:
    verdict = "" if cost["value"] <= cost["limit"] else "  OVER THE LIMIT"
    print(
        f"{name}: {cost['value']:.3g}, limit {cost['limit']:g}{verdict}  "
        f"({cost['about']})"
    )


def main(patterns: list[str]) -> None:
    names = [*RACES, *costs.COSTS]
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in names):
            sys.exit(f"No workload matches {pattern!r}. There are: {names}")
    started = time.monotonic()
    results: dict[str, Any] = {"races": {}, "costs": {}}
    for name in names:
        if patterns and not any(fnmatch(name, each) for each in patterns):
            continue
        if name in RACES:
            results["races"][name] = run(RACES[name]())
            report(name, results["races"][name])
        else:
            results["costs"][name] = costs.COSTS[name]()
            report_cost(name, results["costs"][name])
        sys.stdout.flush()
    if not patterns:
        results["setting"] = {
            "processor": cpuinfo.get_cpu_info()["brand_raw"],
            "cores": core_count(),
            "system": f"{platform.system()} {platform.machine()}",
            "python": platform.python_version(),
            "versions": {
                name: import_module(name).__version__ for name in LIBRARIES
            },
            "minutes": (time.monotonic() - started) / 60,
        }
        text = json.dumps(results, indent=1, ensure_ascii=False)
        RESULTS.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
