"""Times a TI frame from the board's bytes to the pose, beside the paper-size network."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from radar_drivers.awr1843 import FrameDecoder, default_profile
from radar_drivers.awr1843.emulator.encoding import encode_packet
from radar_models.odometry.exporting import export_odometry
from radar_models.odometry.network import MmSnn
from radar_models.odometry.recipe import Recipe
from radar_models.recipes import load_recipe
from radar_stream.inference import Network
from radar_stream.odometry import Mode, Odometry, OdometryModel
from radar_stream.odometry.model import TASK
from radar_stream.rig import Rig
from radar_stream.simulation import RadarModel, SimulatedDrive, motion, scenes, simulate
from radar_stream.simulation.imu import ImuModel
from radar_stream.trajectory import Trajectory, compare

_SDK_3_6 = 0x03060000
_NS_PER_CYCLE = 5


@dataclass(frozen=True)
class Result:
    case: str
    frame_ms: float
    paper_ms: float
    ate_m: float

    def __str__(self) -> str:
        return (
            f"{self.case:34} {self.frame_ms:.2f} ms a frame, ATE {self.ate_m:.2f} m; the paper's "
            f"network {self.paper_ms:.1f} ms, {self.paper_ms / self.frame_ms:.1f} times as long"
        )


def measure(seconds: float = 30, rounds: int = 3) -> Iterator[Result]:
    """On simulated laps of a room. The two take turns, so load hits both."""
    model, paper = OdometryModel(None, "cpu"), _paper_network()
    for typical_points in (15, 150):
        drive = _drive(seconds, typical_points)
        count = np.mean([len(cloud.points) for cloud in drive.clouds])
        for name, case in (("no IMU", replace(drive, imu=None)), ("200 Hz IMU", drive)):
            runs = [(*_run(case, "fused", model), _mean_ms(paper, 20)) for _ in range(rounds)]
            frame_ms, ate_m, paper_ms = map(statistics.median, zip(*runs, strict=True))
            yield Result(f"odometry, {count:.0f} points, {name}:", frame_ms, paper_ms, ate_m)


def _drive(seconds: float, typical_points: int) -> SimulatedDrive:
    rng, body = np.random.default_rng(5), motion.circuit(seconds, 1.0)
    radar = RadarModel.from_profile(default_profile())
    radar = replace(radar, typical_points=typical_points / 2, neighbour_share=0.3)
    return simulate(rng, body, scenes.room(rng, body, 1), radar, Rig(), ImuModel(rate_hz=200))


def _run(drive: SimulatedDrive, mode: Mode, model: OdometryModel) -> tuple[float, float]:
    """The mean time of a frame, and the error, which shows that the work was really done."""
    profile = default_profile()
    sent = [
        encode_packet(
            cloud.points,
            profile.subframes[0],
            version=_SDK_3_6,
            frame_number=number,
            cycles=cloud.time_ns // _NS_PER_CYCLE,
        )
        for number, cloud in enumerate(drive.clouds, 1)
    ]
    decoder, odometry, poses = FrameDecoder(profile), Odometry(drive.rig, mode, model), []
    start_s = time.process_time()
    for (imu, cloud), packet in zip(drive.frames(), sent, strict=True):
        if imu:
            odometry.add_imu(imu)
        (frame,) = decoder.feed(packet, cloud.time_ns) or decoder.feed(b"", cloud.time_ns)
        # The simulated IMU is on the board's clock, not the host's.
        poses.append(odometry.step(replace(frame.cloud, time_ns=cloud.time_ns)))
    frame_ms = 1e3 * (time.process_time() - start_s) / len(sent)
    positions_m = np.array([pose.position_m for pose in poses])
    orientations = np.array([pose.orientation_xyzw for pose in poses])
    return frame_ms, compare(
        Trajectory(drive.truth.time_s, positions_m, orientations), drive.truth
    ).ate_m


def _paper_network() -> Callable[[], object]:
    """Its bare forward pass, which takes the same time whatever the weights are."""
    recipe = load_recipe("paper", Recipe)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.onnx")
        export_odometry(MmSnn(recipe.inputs, recipe.network), recipe.inputs, path)
        network = Network(path, TASK, "cpu")
    zeros = network.zeros()
    return lambda: network.run(zeros)


def _mean_ms(work: Callable[[], object], count: int) -> float:
    start_s = time.process_time()
    for _ in range(count):
        work()
    return 1e3 * (time.process_time() - start_s) / count
