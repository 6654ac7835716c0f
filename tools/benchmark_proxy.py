"""What a proxy carries: many services on loopback, with CURVE on both sides, and one subscriber.

python tools/benchmark_proxy.py --services 100 --rate-hz 30
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import psutil

from radar_stream.client import Subscriber
from radar_stream.keys import make_keys
from radar_stream.messages import Pose
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT
from radar_stream.service.publisher import Publisher, open_publisher
from radar_stream.settings import AccessSettings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--services", type=int, default=100)
    parser.add_argument("--rate-hz", type=float, default=10)
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        public, secret = make_keys(folder / "all")
        access = AccessSettings(key=secret, allow=folder)
        services = [
            cleanup.enter_context(open_publisher(ANY_LOOPBACK_PORT, access))
            for _ in range(options.services)
        ]
        upstreams = [f"{service.endpoint}={public}" for service in services]
        proxy, endpoint = start_proxy(upstreams, access, cleanup)
        poses = Subscriber(Pose, endpoint=endpoint, key=secret, server_key=public)
        cleanup.enter_context(poses)
        for service in services:
            while "pose" not in service.wanted_kinds("any"):
                service.socket.poll(100)
                service.read_subscription()
        proxy.cpu_percent()
        rounds = round(options.seconds * options.rate_hz)
        delays_ms = carry(services, poses, rounds, 1 / options.rate_hz)
        print(
            f"{len(delays_ms)} of {rounds * len(services)} poses; delay median "
            f"{np.median(delays_ms):.1f} ms, p99 {np.percentile(delays_ms, 99):.1f} ms; proxy "
            f"{proxy.cpu_percent():.0f} % of a core, {proxy.memory_info().rss / 1e6:.0f} MB"
        )


def start_proxy(
    upstreams: list[str], access: AccessSettings, cleanup: ExitStack
) -> tuple[psutil.Process, str]:
    command = [sys.executable, "-m", "radar_stream", "proxy", *upstreams]
    command += ["--publish", ANY_LOOPBACK_PORT, f"--key={access.key}", f"--allow={access.allow}"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    cleanup.enter_context(process)
    cleanup.callback(process.terminate)
    assert process.stdout
    return psutil.Process(process.pid), process.stdout.readline().split()[-1].decode()


def carry(
    services: list[Publisher], poses: Subscriber[Pose], rounds: int, period_s: float
) -> list[float]:
    """The services take turns, evenly spread over each period. Returns each pose's delay in ms."""
    delays_ms: list[float] = []

    def receive_until(deadline_s: float) -> None:
        with suppress(TimeoutError):
            while True:
                stamp_ns = poses.receive(deadline_s - time.monotonic()).stamp_ns
                delays_ms.append((time.time_ns() - stamp_ns) / 1e6)

    due_s = time.monotonic()
    for _ in range(rounds):
        for number, service in enumerate(services):
            service.publish(pose_of(f"radar{number}"), time.time_ns())
            due_s += period_s / len(services)
            receive_until(due_s)
    receive_until(time.monotonic() + 0.5)
    return delays_ms


def pose_of(sensor: str) -> Pose:
    return Pose(
        sensor=sensor,
        source="simulated",
        stamp_ns=0,
        frame=0,
        received_ns=0,
        position_m=[0.0] * 3,
        orientation_xyzw=[0.0, 0.0, 0.0, 1.0],
        velocity_mps=[0.0] * 3,
        angular_velocity_radps=[0.0] * 3,
        pose_covariance=[[0.0] * 6] * 6,
        twist_covariance=[[0.0] * 6] * 6,
        quality="good",
        epoch=0,
    )


if __name__ == "__main__":
    main()
