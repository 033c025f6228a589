"""One race: the same job done by mlnotes and by its peers, timed in turn."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median
from typing import Any

OURS = "mlnotes"


@dataclass
class Race:
    """Contenders for one job, and the ratio that mlnotes aims for.

    `contenders` maps a name to the public call being timed; ours is under
    `OURS`. `loss`, if given, turns what a contender's call returned into a
    held-out loss. `references` are timed beside them but are not peers: a
    bare `X.T @ X`, say. A race that misses `target` still meets its goal if
    we take at most `reference_slack` times as long as a reference.
    """

    group: str  # the kind of work, such as "Least squares"
    about: str  # the data and settings, in a few words
    contenders: dict[str, Callable[[], Any]]
    target: float = 2.0
    loss: Callable[[Any], float] | None = None
    references: dict[str, Callable[[], Any]] = field(default_factory=dict)
    reference_slack: float = 1.3


def seconds_per_call(call: Callable[[], Any], repeats: int) -> float:
    # Idle OpenMP and BLAS threads spin for a while; let the last ones stop.
    time.sleep(0.1)
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def run(race: Race, laps: int = 3) -> dict[str, Any]:
    """Warm each contender up, then take the median of alternating laps."""
    calls = race.contenders | race.references
    losses, repeats = {}, {}
    for name, call in calls.items():
        start = time.perf_counter()
        result = call()
        # Our first call may have compiled, so its time says nothing.
        if name == OURS or time.perf_counter() - start < 0.5:
            repeats[name] = max(1, int(0.1 / seconds_per_call(call, 1)))
        if race.loss and name in race.contenders:
            losses[name] = float(race.loss(result))

    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(laps):
        for name, call in calls.items():
            times[name].append(seconds_per_call(call, repeats.get(name, 1)))
    seconds = {name: median(laps_) for name, laps_ in times.items()}

    peers = [name for name in race.contenders if name != OURS]
    ratio = min(seconds[name] for name in peers) / seconds[OURS]
    near_reference = any(
        seconds[OURS] <= race.reference_slack * seconds[name]
        for name in race.references
    )
    return {
        "group": race.group,
        "about": race.about,
        "seconds": seconds,
        "losses": losses,
        "peers": peers,
        "ratio": ratio,
        "target": race.target,
        "met": ratio >= race.target or near_reference,
    }
