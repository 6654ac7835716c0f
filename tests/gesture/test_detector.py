import shutil
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream.captures.fusion import FusionCapture
from radar_stream.gesture import (
    DEFAULT_THRESHOLD,
    GESTURES,
    ROTATIONS_DEG,
    GestureDetector,
    GestureModel,
    Score,
    score,
    unfit_reason,
)
from radar_stream.gesture.events import OPPOSITES
from radar_stream.gesture.model import SHIPPED, denoiser_beside
from radar_stream.processing.range_doppler import RangeDoppler
from radar_stream.simulation.gestures import (
    Person,
    Script,
    Sensor,
    demo_script,
    empty_room,
    film,
    random_scene,
    random_sensor,
    strokes,
)


@pytest.fixture(scope="module")
def demo(chirps):
    return demo_script(chirps, 12)


def scored(events, scene):
    pairs = [(frame, event.gesture) for frame, event in events]
    return score(pairs, scene.gestures, scene.chirps.frame_period_s)


def names(events):
    return [event.gesture for _, event in events]


def test_each_gesture_is_reported_once_in_time_with_its_start(detect, demo):
    events = detect(demo.chirps, demo.samples)
    assert scored(events, demo) == Score(found=4)
    for (_, event), true in zip(events, demo.gestures, strict=True):
        assert abs(event.start_frame - true.start_frame) <= 5
        assert DEFAULT_THRESHOLD <= event.confidence <= 1


def test_the_demo_loops_without_a_false_event(detect, demo):
    looped = np.concatenate([demo.samples, demo.samples])
    assert names(detect(demo.chirps, looped)) == 2 * [true.gesture for true in demo.gestures]


@pytest.mark.parametrize("rotate_deg", ROTATIONS_DEG[1:])
def test_any_mounting_works_once_it_is_named(detect, chirps, rotate_deg):
    scene = demo_script(chirps, 9, rotate_deg)
    assert scored(detect(chirps, scene.samples, rotate_deg=rotate_deg), scene) == Score(found=3)


@pytest.mark.parametrize(
    "change",
    [
        {"frame_period_s": 0.05, "range_step_m": 0.06, "antennas": (1, 3)},
        {"frame_period_s": 0.0125, "chirps_per_frame": 16, "chirp_period_s": 6e-4},
        {"samples_per_chirp": 128, "chirps_per_frame": 64, "range_step_m": 0.03},
    ],
)
def test_other_profiles_are_served(detect, chirps, change):
    scene = demo_script(replace(chirps, **change), 12)
    assert scored(detect(scene.chirps, scene.samples), scene) == Score(found=4)


@pytest.mark.parametrize("name", GESTURES)
@pytest.mark.parametrize(("pause_s", "count"), [(0.2, 1), (1.5, 2)])
def test_coming_back_is_a_gesture_only_after_a_pause(detect, chirps, name, pause_s, count):
    script = Script(np.random.default_rng(1), Person())
    path = replace(strokes.path_of(script, name), duration_s=0.5)
    script.place_unseen(path.start)
    script.set_in_view(True)
    for leg in (path, path.reversed()):
        script.wait(pause_s)
        script.move(leg.duration_s, leg.end, leg.bow)
    scene = film(script, Sensor(chirps=chirps), script.now_s + 1)
    assert names(detect(chirps, scene.samples)) == [name, OPPOSITES[name]][:count]


def test_a_second_gesture_may_follow_in_six_tenths_of_a_second(detect, demo):
    first, second = demo.gestures[:2]
    frames = np.r_[: first.end_frame + 10, second.start_frame - 10 : second.end_frame + 20]
    assert names(detect(demo.chirps, demo.samples[frames])) == [first.gesture, second.gesture]


def test_lost_frames_are_bridged(detect, demo):
    arrived = np.flatnonzero(np.arange(len(demo.samples)) % 5 != 0).tolist()
    assert scored(detect(demo.chirps, demo.samples, arrived), demo) == Score(found=4)


def test_a_long_gap_and_a_restart_lose_only_what_they_hide(detect, demo):
    events = detect(demo.chirps, demo.samples, [*range(100), *range(200, 300), *range(100)])
    assert names(events) == ["left", "right", "left"]


def test_gestures_outside_the_active_range_are_ignored(detect, demo):
    assert not detect(demo.chirps, demo.samples, range_m=(0.6, 1.0))
    assert not detect(demo.chirps, demo.samples, range_m=(0.0, 0.05))


def test_unseen_simulated_people_are_understood(detect, chirps):
    total = Score()
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scene = random_scene(rng, random_sensor(rng, chirps), 15)
        total += scored(detect(chirps, scene.samples), scene)
    assert total.found > 20
    assert total.f1 > 0.9


def test_hands_that_rise_and_fall_give_no_event(detect, chirps):
    vertical = dict.fromkeys(("pass_vertically", "lift_and_drop", "touch_face"), 1000)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        scene = random_scene(rng, random_sensor(rng, chirps), 20, 0, vertical)
        assert not detect(chirps, scene.samples)


def test_no_network_runs_in_an_empty_room(chirps, model):
    room = empty_room(np.random.default_rng(0), Sensor(chirps=chirps, offset_jitter_codes=0), 3)
    detector = GestureDetector(chirps, model)
    for index, maps in enumerate(RangeDoppler(chirps)(room.samples)):
        assert detector.step(maps, index) is None
        assert detector.look is None


def test_the_unet_removes_noise_and_keeps_the_hand(chirps, model, echo):
    frame = echo(chirps, 0.33, 1.0, 10) + np.random.default_rng(0).normal(0, 10, chirps.shape)
    denoised = GestureDetector(chirps, model).denoised(RangeDoppler(chirps)(frame))
    assert np.unravel_index(denoised.argmax(), denoised.shape) == (8, 20)
    assert denoised.max() > 18
    assert np.mean(denoised > 1) < 0.03


@settings(max_examples=15)
@given(
    codes=st.sampled_from([(0, 1), (4095, 4096), (0, 4096)]),
    indices=st.lists(st.integers(0, 2**40), max_size=20),
)
def test_dead_or_wild_frames_in_any_order_give_no_event(chirps, model, codes, indices):
    rng, detector = np.random.default_rng(0), GestureDetector(chirps, model)
    for index in indices:
        assert not detector.step(RangeDoppler(chirps)(rng.integers(*codes, chirps.shape)), index)
    assert np.isfinite(detector.window).all()


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ({"rotate_deg": 45}, "0, 90, 180 or 270"),
        ({"range_m": (0.5, 0.2)}, "near to far"),
        ({"range_m": (20, 60)}, "only out to 1.27 m: .* in metres"),
        ({"threshold": 0}, "threshold"),
        ({"threshold": float("nan")}, "threshold"),
    ],
)
def test_bad_settings_are_refused(chirps, model, setting, reason):
    with pytest.raises(InputError, match=reason):
        GestureDetector(chirps, model, **setting)


def test_the_active_range_must_start_within_the_profiles_reach(chirps, model):
    short = replace(chirps, samples_per_chirp=32)
    GestureDetector(short, model, range_m=(0.5, 5))
    with pytest.raises(InputError, match=f"only out to {short.max_range_m:.2f} m"):
        GestureDetector(short, model, range_m=(0.8, 1))


def test_an_unfit_profile_is_refused(chirps, model):
    with pytest.raises(InputError, match="antennas"):
        GestureDetector(replace(chirps, antennas=(1,)), model)


def test_a_classifier_alone_finds_the_shipped_denoiser(tmp_path):
    copy = shutil.copyfile(SHIPPED, tmp_path / "mine.onnx")
    assert GestureModel(copy, "cpu").denoiser.path == denoiser_beside(SHIPPED)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"denoiser_sha256": "0"}, "mine-denoiser.onnx"),
        ({"labels": ("none", "wave")}, "has tensors"),
        ({"planes": tuple("abcdefghijk")}, "other features"),
        ({"tick_s": 0}, "bad metadata"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, chirps, model, change, reason):
    file = onnx.load(SHIPPED)
    (entry,) = (entry for entry in file.metadata_props if entry.key == "constants")
    entry.value = msgspec.json.encode(msgspec.structs.replace(model.constants, **change))
    onnx.save(file, tmp_path / "mine.onnx")
    with pytest.raises(InputError, match=reason):
        GestureDetector(chirps, GestureModel(tmp_path / "mine.onnx", "cpu"))


def test_the_shipped_files_are_small():
    assert SHIPPED.stat().st_size + denoiser_beside(SHIPPED).stat().st_size < 12e6


def test_real_recordings_give_one_push_and_nothing_else(detect, real_data):
    events = {}
    for folder in (real_data / "bgt60/recordings").iterdir():
        capture = FusionCapture(folder)
        if not unfit_reason(capture.chirps):
            events[folder.name] = detect(capture.chirps, [frame.samples for frame in capture])
    ((frame, push),) = events.pop("push")
    assert push.gesture == "towards"
    assert 12 <= push.start_frame <= 18 < frame <= 41
    assert not any(events.values())


def test_the_manuals_example_prints_the_four_gestures(capsys):
    manual = (Path(__file__).parents[2] / "docs/gestures.md").read_text()
    exec(manual.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out.split()[1::2] == ["left", "towards", "right", "away"]
