"""Times each job from the board's bytes to its result, beside the papers' networks.

Run it as `make benchmark`, or as `python tools/benchmark.py [odometry] [gestures]`. It needs the
`train` extra. Times are processor time on one core.
"""

import os
import sys
from collections.abc import Callable, Iterable

from radar_stream.settings import PROCESS_ENVIRONMENT


def main(names: list[str]) -> None:
    os.environ.update(PROCESS_ENVIRONMENT)  # NumPy reads it at import
    import benchmark_gesture
    import benchmark_odometry

    jobs: dict[str, Callable[[], Iterable[object]]] = {
        "odometry": benchmark_odometry.measure,
        "gestures": lambda: [benchmark_gesture.measure()],
    }
    if unknown := set(names) - set(jobs):
        sys.exit(f"unknown job {', '.join(unknown)}: choose from {', '.join(jobs)}")
    for name in names or jobs:
        for result in jobs[name]():
            print(result, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
