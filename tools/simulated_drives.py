"""Scores the default odometry on simulated drives whose seeds no training has seen.

Run it as `python tools/simulated_drives.py [drift] [standstill]`.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from radar_stream.odometry import Estimate, Odometry, OdometryModel
from radar_stream.rig import Rig
from radar_stream.simulation import RadarModel, SimulatedDrive, motion, scenes, simulate
from radar_stream.simulation.imu import ImuModel
from radar_stream.simulation.motion import RATE_HZ, Motion

_FIRST_SEED = 3_000_000
_CHI_SQUARED_95 = 7.81  # with three degrees of freedom
_MIN_LENGTH_M = 200
_PIECE_S = 600


def drift(model: OdometryModel, count: int = 6) -> Iterator[str]:
    """Drives of 200 m or more with a cheap IMU, which start from rest."""
    single_chip = RadarModel(max_range_m=15, doppler_step_mps=0.08, max_doppler_mps=5)
    for name, seconds, top_speed_mps in (("car", 50, 15.0), ("kart", 150, 3.5)):
        drifts, inside, seed = list[float](), list[float](), _FIRST_SEED
        while len(drifts) < count:
            rng = np.random.default_rng(seed := seed + 1)
            body = motion.wheeled(rng, seconds, top_speed_mps)
            speed_mps = body.velocity_mps[:, 0]
            if (
                speed_mps[: 2 * RATE_HZ].max() > 0.01
                or np.abs(speed_mps).sum() < _MIN_LENGTH_M * RATE_HZ
            ):
                continue
            radar = RadarModel.random_automotive(rng) if name == "car" else single_chip
            drive = _on_street(rng, body, radar, vehicles=4 * (name == "car"))
            estimates = _estimates(drive, Odometry(drive.rig, "fused", model))
            drifts.append(100 * _end_drift(drive, estimates))
            inside.append(100 * _share_inside(drive, estimates))
        yield (
            f"{name}: end drift median {np.median(drifts):.2f} %, from {min(drifts):.2f} to "
            f"{max(drifts):.2f}; {np.mean(inside):.1f} % of velocities within their 95 % bounds"
        )


def standstill(model: OdometryModel, hours: float = 8) -> Iterator[str]:
    """A radar alone in one room, with new passers-by every ten minutes."""
    rng, body = np.random.default_rng(_FIRST_SEED), motion.standstill(_PIECE_S)
    room, odometry = scenes.room(rng, body, people=0), Odometry(Rig(), "fused", model)
    furthest_m = widest_rad = 0.0
    for piece in range(round(hours * 3600 / _PIECE_S)):
        scene = replace(room, movers=scenes.room(rng, body, people=3).movers)
        # The same seed keeps the room's look, which is drawn when a radar first sees it.
        drive = simulate(np.random.default_rng(_FIRST_SEED), body, scene, RadarModel(), Rig())
        for cloud in drive.clouds:
            pose = odometry.step(replace(cloud, time_ns=cloud.time_ns + piece * _PIECE_S * 10**9))
            furthest_m = max(furthest_m, float(np.linalg.norm(pose.position_m)))
            widest_rad = max(widest_rad, 2 * np.arcsin(abs(pose.orientation_xyzw[2])))
    yield f"{hours:g} h still: at most {furthest_m:.3f} m and {np.degrees(widest_rad):.2f}° off"


def _on_street(
    rng: np.random.Generator, body: Motion, radar: RadarModel, vehicles: int
) -> SimulatedDrive:
    rig = Rig(translation_m=(1.5, 0.0, 0.2), motion="wheeled")
    return simulate(rng, body, scenes.street(rng, body, 2, vehicles), radar, rig, ImuModel())


def _estimates(drive: SimulatedDrive, odometry: Odometry) -> list[Estimate]:
    estimates = []
    for imu, cloud in drive.frames():
        if imu:
            odometry.add_imu(imu)
        estimates.append(odometry.step(cloud))
    return estimates


def _end_drift(drive: SimulatedDrive, estimates: list[Estimate]) -> float:
    """Both tracks start level, so no alignment is made."""
    length_m = np.linalg.norm(np.diff(drive.truth.position_m, axis=0), axis=1).sum()
    return float(np.linalg.norm(estimates[-1].position_m - drive.truth.position_m[-1]) / length_m)


def _share_inside(drive: SimulatedDrive, estimates: list[Estimate]) -> float:
    error_mps = (np.array([e.velocity_mps for e in estimates]) - drive.twist[:, :3])[..., None]
    covariance = np.array([e.twist_covariance[:3, :3] for e in estimates])
    return float(np.mean(error_mps.mT @ np.linalg.solve(covariance, error_mps) < _CHI_SQUARED_95))


if __name__ == "__main__":
    trials = {"drift": drift, "standstill": standstill}
    for trial in sys.argv[1:] or trials:
        for line in trials[trial](OdometryModel(None, "cpu")):
            print(line, flush=True)
