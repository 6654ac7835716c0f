"""Whole scenes: a person, a script and a sensor, filmed."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radar_drivers.frames import Chirps
from radar_stream.gesture.events import GESTURES
from radar_stream.gesture.scoring import TrueGesture
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.gestures import everyday, strokes
from radar_stream.simulation.gestures.body import Person, passer_by, pose_body, random_person
from radar_stream.simulation.gestures.script import Script, TrueStroke
from radar_stream.simulation.gestures.sensor import Sensor, record

_DEMO_ORDER = ("left", "towards", "right", "away")
_DEMO_EVERY_S = 3.0
_TAIL_S = 0.6  # in which the last gesture can be reported


@dataclass(frozen=True, slots=True)
class Scene:
    chirps: Chirps
    samples: NDArray[np.uint16]
    """By frame, antenna, chirp and sample."""
    strokes: tuple[TrueStroke, ...]

    @property
    def gestures(self) -> list[TrueGesture]:
        period_s = self.chirps.frame_period_s
        return [
            TrueGesture(stroke.name, int(stroke.start_s / period_s), round(stroke.end_s / period_s))
            for stroke in self.strokes
            if not stroke.is_return
        ]


def film(script: Script, sensor: Sensor, seconds: float, passers_by: int = 0) -> Scene:
    rng, period_s = script.rng, sensor.chirps.frame_period_s
    time_s = np.arange(max(round(seconds / period_s), 2), dtype=float) * period_s
    scatterers = pose_body(rng, script.person, script.poses(time_s), period_s)
    for _ in range(passers_by):
        scatterers += passer_by(rng, time_s, rng.uniform(0.6, 1.6))
    return Scene(sensor.chirps, record(rng, sensor, scatterers), tuple(script.strokes))


def random_scene(
    rng: np.random.Generator,
    sensor: Sensor,
    seconds: float,
    gesture_share: float = 0.5,
    emphasis: Mapping[str, float] | None = None,
) -> Scene:
    """A random person, for at least `seconds`.

    `gesture_share` of what they do is a gesture, and the rest is everyday movement, in which
    `emphasis` makes some of `everyday.NAMES` so many times as common.
    """
    script = Script(rng, random_person(rng))
    while script.now_s < seconds - _TAIL_S:
        if rng.random() < gesture_share:
            strokes.gesture(script, str(rng.choice(GESTURES)))
        else:
            everyday.something_else(script, emphasis or {})
        script.wait(log_uniform(rng, 0.15, 1.0))
    passers_by = int(rng.choice(3, p=[0.65, 0.25, 0.1]))
    return film(script, sensor, script.now_s + _TAIL_S, passers_by)


def empty_room(rng: np.random.Generator, sensor: Sensor, seconds: float) -> Scene:
    """Nothing moves, so the maps hold only the board's noise."""
    return film(Script(rng, Person(hand_echo=0, arm_echo=0, trunk_echo=0)), sensor, seconds)


def demo_script(chirps: Chirps, seconds: float, rotate_deg: int = 0) -> Scene:
    """A plain gesture every 3 s. The hand is out of view at both ends, so the frames loop."""
    script = Script(np.random.default_rng(0), Person())
    for name in itertools.cycle(_DEMO_ORDER):
        slot_end_s = script.now_s + _DEMO_EVERY_S
        if slot_end_s > seconds:
            break
        path = strokes.path_of(script, name)
        script.place_unseen(path.start)
        script.set_in_view(True)
        script.wait(0.5)
        strokes.perform(script, name, path)
        script.set_in_view(False, script.now_s + 0.4)
        script.now_s = slot_end_s
    return film(script, Sensor(chirps=chirps, rotate_deg=rotate_deg), seconds)
