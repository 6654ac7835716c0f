"""The four gestures, with what comes before and after them."""

from dataclasses import dataclass, field, replace

import numpy as np

from radar_stream.gesture.events import OPPOSITES
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.gestures.script import (
    PEAK_OVER_MEAN_SPEED,
    Move,
    Pose,
    Script,
    TrueStroke,
)

DRIFT_MPS = (0.1, 0.21)
"""The peak speed of a movement that is too slow to be meant."""

_CLEARLY_NO_RETURN_S = 1.35
_VISIBLE = (0.15, 0.85)  # of a move's time, in which it covers 95 % of its way


@dataclass(frozen=True, slots=True)
class Path:
    start: Pose
    end: Pose
    duration_s: float
    bow: Pose = field(default_factory=dict)

    def reversed(self) -> "Path":
        return replace(self, start=self.end, end=self.start)


def gesture(script: Script, name: str) -> None:
    """Gets ready and makes the gesture. The hand may then come back, and make it again."""
    rng, path = script.rng, path_of(script, name)
    if abs(path.start["y"]) > 0.15 and rng.random() < 0.3:
        _wind_up(script, path.start)
    else:
        get_ready(script, path.start)
    last = next((stroke for stroke in reversed(script.strokes) if not stroke.is_return), None)
    if last and last.name == OPPOSITES[name]:
        script.now_s = max(script.now_s, last.end_s + _CLEARLY_NO_RETURN_S)
    perform(script, name, path)
    while script.pose["in_view"] and rng.random() < 0.35:
        _come_back(script, OPPOSITES[name], path.reversed())
        if not script.pose["in_view"] or rng.random() < 0.65:
            return
        script.wait(rng.uniform(0.05, 0.6))
        perform(script, name, path)


def path_of(script: Script, name: str) -> Path:
    if name in ("towards", "away"):
        path = _push(script)
    else:
        path = _flick(script) if script.rng.random() < 0.5 else _sweep(script)
    return path if name in ("towards", "left") else path.reversed()


def perform(script: Script, name: str, path: Path) -> None:
    move, start_s, end_s = follow(script, path)
    script.strokes.append(TrueStroke(name, start_s, end_s, script.nearest_m(move)))


def follow(script: Script, path: Path) -> tuple[Move, float, float]:
    """The move, and when it is first and last seen: a bezel may hide either end."""
    rng = script.rng
    move = script.move(path.duration_s, path.end, path.bow)
    start_s, end_s = map(move.time_at_s, _VISIBLE)
    if not script.pose["in_view"]:
        seen_s = move.time_at_s(rng.uniform(0, 0.33))
        script.set_in_view(True, seen_s)
        start_s = max(start_s, seen_s)
    if rng.random() < 0.2:
        hidden_s = move.time_at_s(rng.uniform(0.63, 0.95))
        script.set_in_view(False, hidden_s)
        end_s = min(end_s, hidden_s)
    return move, start_s, end_s


def get_ready(script: Script, pose: Pose) -> None:
    """Brings the hand to `pose` in a way that is no gesture."""
    rng, way = script.rng, script.rng.random()
    drift_s = script.duration_s(pose, rng.uniform(*DRIFT_MPS))
    if script.pose["in_view"] and drift_s < 2.5 and way < 0.5:
        script.move(drift_s, pose)
    elif way < 0.2:
        raise_hand(script, pose)
    elif way < 0.92:
        # It settles over the last few centimetres, often against the coming stroke.
        shifts = rng.normal(0, 0.025, 3) * (rng.random() < 0.6)
        script.place_unseen(
            {**pose, **{k: pose[k] + d for k, d in zip("xyz", shifts, strict=True)}}
        )
        script.set_in_view(True)
        script.move(script.duration_s(pose, rng.uniform(*DRIFT_MPS)), pose)
    else:
        script.place_unseen(pose)
    script.wait(log_uniform(rng, 0.02, 0.6))


def raise_hand(script: Script, pose: Pose) -> None:
    script.place_unseen({**pose, **_lowered(script, pose)})
    duration_s = script.duration_s(pose, script.rng.uniform(0.45, 1.1))
    script.overlay(script.now_s, 0.7 * duration_s, {"in_view": 1})
    script.move(duration_s, pose)


def lower_hand(script: Script) -> None:
    lowered = _lowered(script, script.pose)
    duration_s = script.duration_s(lowered, script.rng.uniform(0.45, 1.3))
    script.overlay(script.now_s + 0.3 * duration_s, 0.7 * duration_s, {"in_view": 0})
    script.move(duration_s, lowered)


def _wind_up(script: Script, pose: Pose) -> None:
    """From in front of the chest, out to the side where a sweep begins."""
    rng = script.rng
    near_chest = {
        "x": pose["x"] + rng.uniform(0, 0.15),
        "y": pose["y"] * rng.uniform(0.3, 0.8),
        "z": pose["z"] - rng.uniform(0, 0.2),
    }
    script.place_unseen({**pose, **near_chest})
    script.set_in_view(True)
    script.move(script.duration_s(pose, rng.uniform(0.25, 0.55)), pose)
    script.wait(rng.uniform(-0.1, 0.15))


def _lowered(script: Script, pose: Pose) -> Pose:
    rng = script.rng
    return {
        "x": pose["x"] + rng.uniform(-0.03, 0.1),
        "y": pose["y"] + rng.normal(0, 0.04),
        "z": pose["z"] - rng.uniform(0.2, 0.4),
        "pitch": rng.uniform(-0.4, 0.3),
    }


def _come_back(script: Script, name: str, path: Path) -> None:
    rng = script.rng
    script.wait(log_uniform(rng, 0.04, 0.6) - 0.04)
    slowing = 1.0 if rng.random() < 0.4 else rng.uniform(1, 2.2)
    duration_s = min(path.duration_s * slowing, 1.5)
    brisk = slowing < 1.3
    move, start_s, end_s = follow(script, replace(path, duration_s=duration_s))
    script.strokes.append(TrueStroke(name, start_s, end_s, script.nearest_m(move), True, brisk))


def _push(script: Script) -> Path:
    """Towards the radar, mostly palm first."""
    rng, person = script.rng, script.person
    near_m = max(person.distance_m * rng.uniform(0.4, 0.85), 0.08)
    length_m = max(log_uniform(rng, 0.13, 0.48), 0.45 * near_m)
    far_m = min(near_m + length_m, max(person.trunk_m[0] - 0.08, near_m + 0.16))
    aim = np.array([1, rng.normal(0, 0.17), rng.normal(0, 0.17)])
    near = near_m * aim / np.linalg.norm(aim)
    near[1:] += rng.normal(0, 0.015, 2)
    # Real pushes rise as they go.
    far = far_m * (aim / np.linalg.norm(aim) + [0, rng.normal(0, 0.15), rng.normal(-0.12, 0.13)])
    pitch = rng.uniform(0.9, 1.6) if rng.random() < 0.9 else rng.uniform(0, 0.9)
    yaw, rest = rng.normal(0, 0.2), {"roll": rng.normal(0, 0.25), "curl": rng.uniform(0, 0.3)}
    return Path(
        script.hand_at(far, yaw + rng.normal(0, 0.15), pitch + rng.normal(0, 0.2), **rest),
        script.hand_at(near, yaw, pitch, **rest),
        _duration_s(script, far_m - near_m, 0.42, 2.0),
        {"y": rng.normal(0, 0.012), "z": rng.normal(0, 0.015)},
    )


def _sweep(script: Script) -> Path:
    """To the left, from the elbow or the shoulder."""
    rng = script.rng
    range_m = script.person.distance_m * rng.uniform(0.8, 1.25)
    width_m = float(np.clip(range_m * log_uniform(rng, 0.65, 2.6), 0.16, 0.85))
    half = width_m / 2 * np.array([rng.normal(0, 0.2), 1, rng.normal(0, 0.16)])
    arc_m = width_m * rng.uniform(-0.02, 0.25)
    middle = np.array([range_m + arc_m, width_m * rng.normal(0, 0.13), rng.normal(0, 0.06)])
    turn, pitch, rest = rng.uniform(0, 0.9), rng.uniform(-0.1, 1.4), _sideways(script)
    return Path(
        script.hand_at(middle + half, turn + rng.normal(0, 0.2), pitch, **rest),
        script.hand_at(middle - half, -turn + rng.normal(0, 0.2), pitch, **rest),
        _duration_s(script, width_m, 0.55, 2.8),
        {"x": -arc_m * rng.uniform(0.4, 1), "z": rng.normal(0.01, 0.025)},
    )


def _flick(script: Script) -> Path:
    """To the left, from the wrist."""
    rng = script.rng
    range_m = min(script.person.distance_m * rng.uniform(0.75, 1.1), rng.uniform(0.25, 0.42))
    pitch, rest = rng.uniform(-0.1, 0.7), _sideways(script)
    middle = np.array([range_m, rng.normal(0, 0.04), rng.normal(0, 0.05)])
    wrist = script.hand_at(middle, 0, pitch, **rest)
    turn, shift_m = rng.uniform(0.55, 1.25), rng.uniform(0.005, 0.06)
    # A wrist bends further one way, so many flicks start or end pointing at the radar.
    bias = rng.uniform(-1, 1) * min(turn, 1.7 - turn)
    duration_s, give_m = log_uniform(rng, 0.28, 0.85), 0.0
    if rng.random() < 0.45:  # a backhand: short and quick, and the forearm gives way to it
        turn, duration_s = rng.uniform(0.55, 0.85), log_uniform(rng, 0.28, 0.6)
        bias, give_m = rng.choice([-1, 1]) * turn * rng.uniform(0.7, 1.2), rng.uniform(0, 0.07)

    def bent(side: int) -> Pose:
        yaw = bias + side * turn
        x, y = wrist["x"] + give_m * (np.sin(yaw) ** 2 - 0.5), wrist["y"] + side * shift_m
        return wrist | {"x": x, "y": y, "yaw": yaw}

    return Path(
        bent(1),
        bent(-1),
        duration_s / script.person.pace,
        {"x": -rng.uniform(0, 0.03)},
    )


def _sideways(script: Script) -> dict[str, float]:
    rng = script.rng
    roll = rng.normal(1.45, 0.3) if rng.random() < 0.7 else rng.normal(0, 0.5)
    return {"roll": roll * script.person.side, "curl": rng.uniform(0, 0.3)}


def _duration_s(script: Script, length_m: float, slowest_mps: float, fastest_mps: float) -> float:
    peak_mps = script.person.pace * log_uniform(script.rng, slowest_mps, fastest_mps)
    return float(np.clip(PEAK_OVER_MEAN_SPEED * length_m / peak_mps, 0.28, 1.4))
