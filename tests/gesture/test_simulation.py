from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_drivers.frames import MAX_CODE
from radar_stream.gesture import ROTATIONS_DEG, find_rotation, unfit_reason
from radar_stream.gesture.events import OPPOSITES, RETURN_WITHIN_S
from radar_stream.gesture.grid import Grid, Regridder
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import (
    Person,
    Script,
    Sensor,
    demo_script,
    empty_room,
    film,
    random_chirps,
    random_scene,
    random_sensor,
    strokes,
)
from radar_stream.simulation.gestures.body import HAND_SCATTERERS, Scatterers
from radar_stream.simulation.gestures.sensor import record


def take(chirps, name, seed=0, back=False, **sensor):
    """The maps of one gesture, and the frames in which it is made."""
    script = Script(np.random.default_rng(seed), Person(trunk_echo=0))
    path = strokes.path_of(script, name)
    script.place_unseen(path.start)
    script.set_in_view(True)
    script.wait(0.3)
    strokes.perform(script, name, path)
    if back:
        script.wait(0.3)
        script.move(1.5 * path.duration_s, path.start, path.bow)
    scene = film(script, Sensor(chirps=chirps, **sensor), script.now_s + 0.3)
    (true,) = scene.gestures
    return RangeDoppler(chirps)(scene.samples), slice(true.start_frame, true.end_frame + 1)


@pytest.mark.parametrize(("name", "sign"), [("left", 1), ("right", -1)])
@pytest.mark.parametrize("seed", range(3))
def test_a_left_swipe_raises_the_phase_of_rx3_minus_rx1(chirps, name, sign, seed):
    maps, during = take(chirps, name, seed)
    phase = np.unwrap(np.angle(np.sum(maps[during, 2] * maps[during, 0].conj(), axis=(1, 2))))
    assert sign * (phase[-1] - phase[0]) > 0.8


@pytest.mark.parametrize(("name", "sign"), [("away", 1), ("towards", -1)])
def test_range_and_doppler_agree(chirps, name, sign):
    maps, during = take(chirps, name, seed=1)
    axes, power = RangeDoppler(chirps), np.abs(maps[during, 0]) ** 2
    range_m = power.sum(2) @ axes.range_m / power.sum((1, 2))
    doppler_mps = power.sum(1) @ axes.doppler_mps / power.sum((1, 2))
    assert sign * (range_m[-1] - range_m[0]) > 0.05
    assert doppler_mps.sum() * chirps.frame_period_s == pytest.approx(
        range_m[-1] - range_m[0], rel=0.5
    )


@pytest.mark.parametrize("rotate_deg", ROTATIONS_DEG)
def test_elevation_is_the_same_however_the_board_is_mounted(chirps, rotate_deg):
    direction = np.array([0.97, -0.1, 0.2])
    path_m = np.linspace(0.3, 0.34, 3)[:, None, None] * np.tile(direction, (HAND_SCATTERERS, 1))
    sensor = Sensor(chirps=chirps, rotate_deg=rotate_deg, speckle=0, ghost_ratio=0)
    frames = record(
        np.random.default_rng(0), sensor, Scatterers(path_m, np.full((3, HAND_SCATTERERS), 9))
    )
    maps, regridder = RangeDoppler(chirps)(frames[1]), Regridder(chirps, Grid(), rotate_deg)
    phasors = regridder.phasors(maps).reshape(2, 2, -1)[..., regridder.power(maps).argmax()]
    assert np.arctan2(phasors[:, 1], phasors[:, 0]) / np.pi == pytest.approx([0.1, 0.2], abs=0.01)


@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_any_seed_gives_valid_frames_and_consistent_truth(chirps, seed):
    rng = np.random.default_rng(seed)
    chirps = random_chirps(rng, chirps)
    scene = random_scene(rng, random_sensor(rng, chirps), 5, gesture_share=0.8)
    assert unfit_reason(chirps) is None
    assert scene.samples.shape[1:] == chirps.shape
    assert scene.samples.max() <= MAX_CODE
    last = None
    for stroke in scene.strokes:
        assert 0 < stroke.start_s < stroke.end_s < len(scene.samples) * chirps.frame_period_s
        opposite = last and stroke.name == OPPOSITES[last.name]
        soon = opposite and stroke.start_s - last.end_s < RETURN_WITHIN_S
        assert stroke.is_return == bool(soon)
        last = last if stroke.is_return else stroke


def test_a_seed_fixes_the_scene(chirps):
    first, second = (
        random_scene(np.random.default_rng(3), Sensor(chirps=chirps), 2) for _ in range(2)
    )
    np.testing.assert_array_equal(first.samples, second.samples)


def test_each_antenna_has_its_own_noise(chirps):
    sensor = Sensor(chirps=chirps, noise_codes=(2, 4, 8), offset_jitter_codes=0)
    samples = empty_room(np.random.default_rng(0), sensor, 1).samples
    assert samples.std(axis=0).mean(axis=(1, 2)) == pytest.approx([2, 4, 8], rel=0.06)


def test_a_strong_echo_clips(chirps):
    samples = empty_room(
        np.random.default_rng(0), Sensor(chirps=chirps, clutter_codes=4e3), 1
    ).samples
    assert (samples.min(), samples.max()) == (0, MAX_CODE)


def test_the_demo_suits_any_profile_and_length(chirps):
    assert [true.gesture for true in demo_script(chirps, 7).gestures] == ["left", "towards"]
    lone = replace(chirps, antennas=(2,), frame_period_s=0.5, samples_per_chirp=4)
    assert demo_script(lone, 0.1).samples.shape[1:] == lone.shape


@pytest.mark.parametrize("rotate_deg", ROTATIONS_DEG)
@pytest.mark.parametrize("seed", range(3))
def test_two_swipes_give_the_rotation(chirps, rotate_deg, seed):
    board = {"rotate_deg": rotate_deg, "phases_rad": (0.5, -1.3, 0), "back": seed > 0}
    left, right = (take(chirps, name, seed, **board)[0] for name in ("left", "right"))
    assert find_rotation(chirps, left, right) == rotate_deg


def test_unclear_swipes_are_refused(chirps):
    left, right = take(chirps, "left")[0], take(chirps, "right")[0]
    still = empty_room(np.random.default_rng(0), Sensor(chirps=chirps), 1).samples
    diagonal = [maps[:, [0, 0, 2]] for maps in (left, right)]
    for takes, reason in [
        ((left, left), "opposite ways"),
        ((left, RangeDoppler(chirps)(still)), "no right swipe"),
        (([], right), "no left swipe"),
        (diagonal, "diagonally"),
    ]:
        with pytest.raises(InputError, match=reason):
            find_rotation(chirps, *takes)
    with pytest.raises(InputError, match="three antennas"):
        find_rotation(replace(chirps, antennas=(1, 3)), left, right)
