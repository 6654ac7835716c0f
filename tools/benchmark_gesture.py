"""Times a BGT60TR13C frame from the board's bytes to the event, beside the paper's networks."""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from radar_drivers.bgt60tr13c import FrameDecoder, default_profile, slices, wire
from radar_models.export import export
from radar_models.gesture.networks import UNet, efficientnet
from radar_models.gesture.recipe import UNetShape
from radar_stream.gesture import GestureDetector, GestureModel, Score, score
from radar_stream.inference import Network
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import Scene, demo_script


@dataclass(frozen=True, slots=True)
class Result:
    frame_ms: float
    """The mean over the stream."""
    paper_ms: float
    score: Score

    def __str__(self) -> str:
        return (
            f"gestures, bytes to event: {self.frame_ms:.3f} ms a frame, F1 {self.score.f1:.2f}\n"
            f"a 64-channel U-Net, and B0 at 224 x 224: {self.paper_ms:.1f} ms, "
            f"{self.paper_ms / self.frame_ms:.0f} times as long"
        )


def measure(seconds: float = 60, rounds: int = 5) -> Result:
    """On a simulated stream with a gesture every 3 s. The two take turns, so load hits both."""
    scene, model = demo_script(default_profile().chirps, seconds), GestureModel(None, "cpu")
    chunks, paper = _as_sent(scene), _paper_networks()
    frame_ms, paper_ms, events = [], [], list[tuple[int, str]]()
    for _ in range(rounds):
        events.clear()
        frame_ms.append(_mean_ms(lambda: events.extend(_detect(chunks, model)), 1) / len(chunks))
        paper_ms.append(_mean_ms(paper, 20))
    found = score(events, scene.gestures, scene.chirps.frame_period_s)
    return Result(statistics.median(frame_ms), statistics.median(paper_ms), found)


def _detect(chunks: list[bytes], model: GestureModel) -> list[tuple[int, str]]:
    profile = default_profile()
    decoder, to_maps = FrameDecoder(profile), RangeDoppler(profile.chirps)
    detector, events = GestureDetector(profile.chirps, model), []
    decoder.begin()
    for chunk in chunks:
        for frame in decoder.feed(chunk, time.monotonic_ns()):
            if event := detector.step(to_maps(frame.raw.samples), frame.number):
                events.append((frame.number, event.gesture))  # noqa: PERF401
    return events


def _as_sent(scene: Scene) -> list[bytes]:
    """Each frame's packets. In the gesture profile a frame is one slice."""
    chunks, counter = [], 0
    for index, samples in enumerate(scene.samples):
        chunk, time_us = b"", round(index * scene.chirps.frame_period_s * 1e6)
        for flags, payload in slices.cut(slices.pack(slices.in_wire_order(samples))):
            stamp_us = time_us if flags & wire.LAST else None
            chunk += wire.DataPacket(flags, counter, payload, stamp_us).encode()
            counter = (counter + 1) % wire.COUNTER_MODULUS
        chunks.append(chunk)
    return chunks


def _paper_networks() -> Callable[[], object]:
    """Their bare forward passes. The U-Net is given only a 32 x 32 map, which favours it."""
    networks = [
        _loaded(UNet(UNetShape(channels=64, levels=4)), torch.zeros(1, 1, 32, 32)),
        _loaded(efficientnet(3, 4), torch.zeros(1, 3, 224, 224)),
    ]
    inputs = [network.zeros() for network in networks]
    return lambda: [network.run(zeros) for network, zeros in zip(networks, inputs, strict=True)]


def _loaded(module: nn.Module, image: torch.Tensor) -> Network:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "paper.onnx")
        export(module, {"image": image}, ["output"], path, task="benchmark", constants={})
        return Network(path, "benchmark", "cpu")


def _mean_ms(work: Callable[[], object], count: int) -> float:
    start_s = time.process_time()
    for _ in range(count):
        work()
    return 1e3 * (time.process_time() - start_s) / count
