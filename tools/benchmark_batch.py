"""Times the whole `batch` command on simulated drives, with one job and with two.

Run it as `python tools/benchmark_batch.py [SECONDS]` on an idle machine. SECONDS is the mean
length of a drive.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from radar_drivers.awr1843 import default_profile
from radar_stream.batch.pool import usable_cores
from radar_stream.rig import Rig
from radar_stream.simulation import RadarModel, SimulatedDrive, motion, scenes, simulate
from radar_stream.simulation.imu import ImuModel

_SHARES = (0.5, 0.6, 0.8, 0.9, 1.1, 1.2, 1.4, 1.5)
"""The drives' lengths, as shares of their mean."""


def measure(seconds: float = 60) -> str:
    """Each run starts with no results, and counts the start of every process."""
    rng, body = np.random.default_rng(5), motion.circuit(seconds * max(_SHARES), 1.0)
    radar = RadarModel.from_profile(default_profile())
    drive = simulate(rng, body, scenes.room(rng, body, 1), radar, Rig(), ImuModel(rate_hz=100))
    counts = [round(len(drive.clouds) * share / max(_SHARES)) for share in _SHARES]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, frames in enumerate(counts):
            _save(drive, frames, folder / "drives" / f"drive-{number}")
        two_s, one_s = _wall_s(folder, 2), _wall_s(folder, 1)  # A cold cache counts against two.
        again_s = _wall_s(folder, 2)
    return (
        f"{len(counts)} drives, {sum(counts)} frames, {usable_cores()} usable cores: "
        f"--jobs 1 {one_s:.1f} s, --jobs 2 {two_s:.1f} s, {one_s / two_s:.2f} times as fast; "
        f"all skipped {again_s:.1f} s"
    )


def _save(drive: SimulatedDrive, frames: int, folder: Path) -> None:
    clouds, imu = drive.clouds[:frames], drive.imu
    assert imu is not None
    points = [
        np.c_[np.tile((cloud.time_ns / 1e9, index), (len(cloud.points), 1)), cloud.points]
        for index, cloud in enumerate(clouds)
    ]
    samples = np.c_[imu.time_ns / 1e9, imu.acceleration_mps2, imu.angular_velocity_radps]
    samples = samples[imu.time_ns <= clouds[-1].time_ns]
    folder.mkdir(parents=True)
    header = "t,frame,x,y,z,doppler,snr"
    np.savetxt(folder / "radar.csv", np.vstack(points), "%.6f", ",", header=header)
    np.savetxt(folder / "imu.csv", samples, "%.6f", ",", header="t,ax,ay,az,gx,gy,gz")


def _wall_s(folder: Path, jobs: int) -> float:
    arguments = ["batch", "drives", "--out", f"results-{jobs}", "--jobs", str(jobs)]
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "radar_stream", *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)
    return time.perf_counter() - start_s


if __name__ == "__main__":
    print(measure(*map(float, sys.argv[1:])))
