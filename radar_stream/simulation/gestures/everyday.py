"""What people do in front of a radar when they mean nothing by it."""

from collections.abc import Callable, Mapping

import numpy as np

from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.gestures.script import Script
from radar_stream.simulation.gestures.strokes import (
    DRIFT_MPS,
    Path,
    follow,
    get_ready,
    lower_hand,
    path_of,
    raise_hand,
)


def something_else(script: Script, emphasis: Mapping[str, float]) -> None:
    """`emphasis` multiplies how often the movements that it names are made."""
    shares = np.array([share * emphasis.get(do.__name__, 1.0) for do, share in _ACTIONS.items()])
    list(_ACTIONS)[script.rng.choice(len(shares), p=shares / shares.sum())](script)


def rest(script: Script) -> None:
    if script.pose["in_view"] and script.rng.random() < 0.6:
        lower_hand(script)
    script.wait(script.rng.uniform(0.5, 2))


def fidget(script: Script) -> None:
    """Small restless moves, as in typing, or talking with a hand."""
    rng, home = script.rng, _hold_up(script)
    size_m = log_uniform(rng, 0.004, 0.022)
    for _ in range(rng.integers(2, 9)):
        pose = {name: home[name] + size_m * rng.uniform(-1.5, 1.5) for name in "xyz"}
        pose |= {name: home[name] + rng.normal(0, 0.12) for name in ("yaw", "pitch", "roll")}
        script.move(rng.uniform(0.15, 0.5), pose | {"curl": rng.uniform(0, 0.6)})
        script.wait(log_uniform(rng, 0.01, 0.3))


def clench(script: Script) -> None:
    rng, home = script.rng, _hold_up(script)
    for turn in range(rng.integers(1, 4)):
        closing = turn % 2 == 0
        pose = {
            "curl": rng.uniform(0.7, 1.1) if closing else 0,
            "x": home["x"] + closing * rng.uniform(-0.01, 0.045),
            "pitch": home["pitch"] + rng.normal(0, 0.2),
            "yaw": home["yaw"] + rng.normal(0, 0.15),
        }
        script.move(log_uniform(rng, 0.2, 0.7), pose)
        script.wait(rng.uniform(0.1, 0.8))


def turn_over(script: Script) -> None:
    rng, home = script.rng, _hold_up(script)
    turn = rng.choice([-1, 1]) * rng.uniform(1.5, 3.2)
    for roll in (home["roll"] + turn, home["roll"])[: rng.integers(1, 3)]:
        pose = {"roll": roll, "y": home["y"] + rng.normal(0, 0.025), "yaw": rng.normal(0, 0.15)}
        script.move(rng.uniform(0.45, 1.2), pose)
        script.wait(rng.uniform(0.1, 0.8))


def pass_vertically(script: Script) -> None:
    """Up or down through the beam. The range falls and rises, with no change of azimuth."""
    rng = script.rng
    range_m = max(script.person.distance_m * rng.uniform(0.85, 1.3), 0.2)
    height_m, tilt = rng.uniform(0.25, 0.7), rng.uniform(0, 0.8)
    arc_m = height_m * rng.uniform(0, 0.25)
    half = height_m / 2 * np.array([rng.normal(0, 0.2), rng.normal(0, 0.07), 1])
    middle = np.array([range_m + arc_m, rng.normal(0, 0.06), height_m * rng.uniform(-0.35, 0.35)])
    yaw, pitch = rng.normal(0, 0.2), rng.normal(0.1, 0.25)
    hand = {"roll": rng.normal(0, 0.3), "curl": rng.uniform(0, 0.3)}
    path = Path(
        script.hand_at(middle + half, yaw, pitch + tilt, **hand),
        script.hand_at(middle - half, yaw, pitch - tilt, **hand),
        rng.uniform(0.4, 1.2),
        {"x": -arc_m * rng.uniform(0.4, 1)},
    )
    path = path if rng.random() < 0.5 else path.reversed()
    get_ready(script, path.start)
    follow(script, path)


def drift(script: Script) -> None:
    """The path of a gesture, far too slowly."""
    rng = script.rng
    path = path_of(script, str(rng.choice(["left", "right", "towards", "away"])))
    get_ready(script, path.start)
    script.set_in_view(True)
    duration_s = script.duration_s(path.end, rng.uniform(0.13, DRIFT_MPS[1]))
    script.move(max(duration_s, 2.4), path.end, path.bow)


def lift_and_drop(script: Script) -> None:
    raise_hand(script, _somewhere(script))
    script.wait(script.rng.uniform(0.1, 1))
    lower_hand(script)


def touch_face(script: Script) -> None:
    """From the desk to the head and back, as in drinking."""
    rng, (x, y, z) = script.rng, script.person.trunk_m
    desk = {"x": x - rng.uniform(0.2, 0.35), "y": y + rng.normal(0, 0.12), "z": z - 0.2, "pitch": 0}
    face = {"x": x - rng.uniform(0.08, 0.18), "y": y + rng.normal(0, 0.05), "z": z + 0.22}
    get_ready(script, desk)
    script.set_in_view(True)
    for pose in (face | {"pitch": 1.4, "curl": 0.6}, desk):
        script.move(rng.uniform(0.7, 1.4), pose)
        script.wait(rng.uniform(0.3, 1.2))


def reach_aside(script: Script) -> None:
    """For something that lies well to one side of the radar."""
    rng, side = script.rng, script.rng.choice([-1, 1])
    x = script.person.trunk_m[0] - rng.uniform(0.15, 0.3)
    home = {"x": x, "y": side * rng.uniform(0.2, 0.35), "z": rng.uniform(-0.3, -0.1), "pitch": 0}
    thing = {"x": x - rng.uniform(0.05, 0.3), "y": home["y"] + side * rng.uniform(0.08, 0.25)}
    get_ready(script, home)
    script.set_in_view(True)
    for pose in (thing, home):
        script.move(rng.uniform(0.6, 1.3), pose, {"z": rng.uniform(0, 0.06)})
        script.wait(rng.uniform(0.2, 1))


def lean(script: Script) -> None:
    rng = script.rng
    if script.pose["in_view"] and rng.random() < 0.7:
        lower_hand(script)
    shift = {"lean_x": rng.uniform(-0.16, 0.25), "lean_y": rng.normal(0, 0.14)}
    for pose in (shift, {"lean_x": 0, "lean_y": 0}):
        script.move(rng.uniform(0.7, 1.8), pose)
        script.wait(rng.uniform(0.1, 0.8))


def step_out(script: Script) -> None:
    """Walks off, and comes back."""
    rng, heading = script.rng, script.rng.uniform(-1.6, 1.6)
    script.set_in_view(False)
    gone = {"lean_x": 1.3 * np.cos(heading), "lean_y": 1.3 * np.sin(heading)}
    for pose in (gone, {"lean_x": 0, "lean_y": 0}):
        script.move(rng.uniform(1.6, 3), pose)
        script.wait(rng.uniform(0.1, 1))


def _somewhere(script: Script) -> dict[str, float]:
    rng = script.rng
    range_m = script.person.distance_m * rng.uniform(0.7, 1.3)
    centre_m = range_m * np.array([1, rng.normal(0, 0.25), rng.normal(0, 0.2)])
    hand = {"roll": rng.uniform(-1.6, 1.6), "curl": rng.uniform(0, 0.2)}
    return script.hand_at(centre_m, rng.normal(0, 0.25), rng.uniform(-0.2, 1.5), **hand)


def _hold_up(script: Script) -> dict[str, float]:
    pose = _somewhere(script)
    get_ready(script, pose)
    script.set_in_view(True)
    return pose


_ACTIONS: dict[Callable[[Script], None], int] = {
    rest: 10,
    fidget: 12,
    clench: 14,
    turn_over: 12,
    pass_vertically: 24,
    drift: 4,
    lift_and_drop: 5,
    touch_face: 5,
    reach_aside: 5,
    lean: 6,
    step_out: 3,
}
NAMES = tuple(action.__name__ for action in _ACTIONS)
