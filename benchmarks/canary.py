"""False alarms and detection of the canary, on synthetic nights of 100 items.

python benchmarks/canary.py [--years 200] [--trials 500]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable

import numpy as np

from digline_lab.stats import drift

ITEMS, REFERENCE, RATE = 100, 14, 0.05
rng = np.random.default_rng(0)


def nights(count: int, noise: float, kind: str, moved: int = 0, at: int = 0) -> np.ndarray:
    """Verdicts of which a share `noise` is wrong; `moved` items change for good on night `at`."""
    top = 4 if kind == "graded" else 1
    truth = rng.integers(0, 5, ITEMS) if kind == "graded" else (rng.random(ITEMS) < 0.8) * 1

    def other(verdicts: np.ndarray) -> np.ndarray:
        step = rng.choice([-1, 1], verdicts.shape)
        return verdicts + np.where(verdicts == 0, 1, np.where(verdicts == top, -1, step))

    chance = np.full(ITEMS, noise)
    if kind == "borderline":  # all the noise sits in items that flip on 40% of nights
        chance = np.clip(noise * ITEMS - 0.4 * np.arange(ITEMS), 0, 0.4)
    verdicts = np.tile(truth, (count, 1))
    chosen = rng.choice(ITEMS, moved, replace=False)
    verdicts[at:, chosen] = other(truth)[chosen]
    return np.where(rng.random(verdicts.shape) < chance, other(verdicts), verdicts) / top


def alerts(verdicts: np.ndarray) -> np.ndarray:
    return drift.watch(verdicts, REFERENCE, RATE, 0.05).alert


def share(trials: int, event: Callable[..., bool], *arguments: object) -> str:
    return f"{np.mean([event(*arguments) for _ in range(trials)]):.1%}"


def false_alarm(noise: float, kind: str) -> bool:
    return bool(alerts(nights(365, noise, kind)).any())


def any_flip(noise: float, kind: str) -> bool:
    verdicts = nights(365, noise, kind)
    return bool((verdicts != verdicts[0]).any())


def caught(noise: float, kind: str, moved: int, at: int, within: int) -> bool:
    return bool(alerts(nights(at + within, noise, kind, moved, at))[at:].any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=200)
    parser.add_argument("--trials", type=int, default=500)
    given = parser.parse_args()
    kinds = ("pass/fail", "borderline", "graded")
    print("Years with a false alarm (target: at most 5%)", *kinds, sep=" | ")
    for noise in (0.01, 0.02, 0.04):
        cells = (share(given.years, false_alarm, noise, kind) for kind in kinds)
        print(f"{noise:.0%} noise", *cells, sep=" | ", flush=True)
    print("An alert on any flip, 1% noise:", share(given.years, any_flip, 0.01, kinds[0]))
    print("\nMoved verdicts caught (target: 95% for 10 at 1% within 2)", *kinds, sep=" | ")
    for moved, noise, at, within in (
        (10, 0.01, 30, 2),
        (10, 0.01, 30, 1),
        (10, 0.01, 5, 2),
        (10, 0.01, 3, 2),
        (10, 0.04, 30, 2),
        (5, 0.01, 30, 2),
        (5, 0.04, 30, 8),
    ):
        cells = (share(given.trials, caught, noise, kind, moved, at, within) for kind in kinds)
        case = f"{moved} moved, {noise:.0%} noise, after {at} nights, within {within}"
        print(case, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
