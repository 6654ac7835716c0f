"""Whole drives: a motion, a scene and sensors put together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator

from radar_drivers.frames import ImuSamples, PointCloud
from radar_stream.rig import Rig
from radar_stream.rotations import Array
from radar_stream.simulation import motion, scenes
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.imu import ImuModel
from radar_stream.simulation.motion import RATE_HZ, Motion
from radar_stream.simulation.radar import Observer, RadarModel
from radar_stream.trajectory import Trajectory

Platform = Literal["robot", "kart", "car", "handheld", "drone", "tripod"]
_PLATFORM_SHARES: dict[Platform, float] = {
    "robot": 0.2,
    "kart": 0.25,
    "car": 0.25,
    "handheld": 0.13,
    "drone": 0.1,
    "tripod": 0.07,
}
_MIN_TOUR_S = 16.0


@dataclass(frozen=True)
class SimulatedDrive:
    """What the sensors gave, and the truth at each cloud."""

    clouds: list[PointCloud]
    imu: ImuSamples | None
    rig: Rig
    truth: Trajectory
    """The body's poses, in the frame of the first."""
    twist: Array
    """The body's velocity and angular velocity, in its own axes."""
    radar_twist: Array
    """The same for the radar."""
    true_azimuth_rad: list[Array]
    """Of each point that is a true echo of something static; NaN for all others."""

    def frames(self) -> Iterator[tuple[ImuSamples | None, PointCloud]]:
        """Each cloud, after the IMU's samples since the one before."""
        start = 0
        for cloud in self.clouds:
            if self.imu is None:
                yield None, cloud
            else:
                end = int(np.searchsorted(self.imu.time_ns, cloud.time_ns, side="right"))
                yield self.imu[start:end], cloud
                start = end


def simulate(
    rng: Generator,
    body: Motion,
    scene: scenes.Scene,
    radar: RadarModel,
    rig: Rig,
    imu: ImuModel | None = None,
) -> SimulatedDrive:
    sensor = body.of_sensor(rig)
    samples = np.arange(0, len(body) - 1, radar.frame_period_s * RATE_HZ).round().astype(np.intp)
    observer = Observer(rng, radar, scene, sensor)
    clouds, azimuths_rad = [], []
    for sample in samples.tolist():
        points, azimuth_rad = observer.observe(sample)
        time_ns = sample * 1_000_000_000 // RATE_HZ
        clouds.append(PointCloud(time_ns, points, radar.doppler_step_mps, radar.max_doppler_mps))
        azimuths_rad.append(azimuth_rad)
    truth = Trajectory(
        samples / RATE_HZ, body.position_m[samples], body.rotation[samples].as_quat()
    )
    return SimulatedDrive(
        clouds,
        imu.measure(rng, body) if imu else None,
        rig,
        truth.from_first_pose(),
        np.c_[body.velocity_mps, body.angular_velocity_radps][samples],
        np.c_[sensor.velocity_mps, sensor.angular_velocity_radps][samples],
        azimuths_rad,
    )


def room_tour(radar: RadarModel, seconds: float) -> SimulatedDrive:
    """A robot's laps of a furnished room with one person in it. It ends at rest where it began."""
    rng = np.random.default_rng(0)
    body = motion.circuit(max(seconds, _MIN_TOUR_S), min(1.0, 0.8 * radar.max_doppler_mps))
    return simulate(rng, body, scenes.room(rng, body, people=1), radar, Rig())


def indoor_drive(seed: int, seconds: float) -> SimulatedDrive:
    """A robot in a room, always with the same radar and IMU, as in a single data set."""
    rng = np.random.default_rng(seed)
    body = motion.wheeled(rng, seconds, top_speed_mps=0.8)
    return simulate(rng, body, scenes.room(rng, body, people=1), RadarModel(), Rig(), ImuModel())


def random_drive(seed: int, seconds: float, platform: Platform | None = None) -> SimulatedDrive:
    """A drive with an IMU, whose every other property is drawn from the seed."""
    rng = np.random.default_rng(seed)
    platforms = list(_PLATFORM_SHARES)
    platform = platform or platforms[rng.choice(len(platforms), p=list(_PLATFORM_SHARES.values()))]
    body, top_speed_mps = _random_motion(rng, seconds, platform)
    people = int(rng.choice([0, 0, 1, 2, 6])) + (platform == "tripod")
    if platform == "car" or top_speed_mps > 4 or rng.random() < 0.2:
        vehicles = int(rng.integers(0, 12 if platform == "car" else 2))
        scene = scenes.street(rng, body, people, vehicles)
    else:
        scene = scenes.room(rng, body, people)
    if platform == "car" and rng.random() < 0.75:
        radar = RadarModel.random_automotive(rng)
    else:
        radar = RadarModel.random_single_chip(rng, top_speed_mps)
    return simulate(rng, body, scene, radar, _random_rig(rng, platform), ImuModel.random(rng))


def _random_motion(rng: Generator, seconds: float, platform: Platform) -> tuple[Motion, float]:
    if platform == "tripod":
        return motion.standstill(seconds), 1.0
    move, slowest_mps, fastest_mps = {
        "robot": (motion.wheeled, 0.3, 1.5),
        "kart": (motion.wheeled, 1.2, 5.0),
        "car": (motion.wheeled, 5.0, 30.0),
        "handheld": (motion.handheld, 0.6, 1.8),
        "drone": (motion.flying, 0.7, 10.0),
    }[platform]
    top_speed_mps = log_uniform(rng, slowest_mps, fastest_mps)
    return move(rng, seconds, top_speed_mps), top_speed_mps


def _random_rig(rng: Generator, platform: Platform) -> Rig:
    length_m = {"robot": 0.4, "kart": 1.4, "car": 3.8}.get(platform, 0.1)
    looks_ahead = rng.random() < (0.4 if platform == "car" else 0.8)
    yaw_deg = rng.normal(0, rng.choice([2, 25])) if looks_ahead else rng.uniform(-180, 180)
    pitch_deg = rng.normal(0, 1) if platform == "car" else rng.normal(-5, 10)
    return Rig(
        translation_m=(
            length_m * rng.uniform(0.3 if looks_ahead else -0.3, 1),
            length_m * rng.uniform(-0.2, 0.2),
            rng.uniform(0, 0.3),
        ),
        rotation_rpy_deg=(rng.normal(0, 2), pitch_deg, yaw_deg),
        motion="wheeled" if length_m > 0.1 else "free",
    )
