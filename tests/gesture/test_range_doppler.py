from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radar_drivers.errors import InputError
from radar_stream.captures.fusion import FusionCapture
from radar_stream.gesture.grid import Grid, Regridder, level_db, unfit_reason
from radar_stream.processing.range_doppler import RangeDoppler


def peak(maps):
    return np.unravel_index(np.abs(maps[0]).argmax(), maps.shape[1:])


@given(
    length=st.sampled_from([32, 63, 64, 256]),
    count=st.sampled_from([16, 31, 32, 200]),
    reach=st.floats(0.15, 0.85),
    speed=st.floats(0.25, 0.85),
    sign=st.sampled_from([-1, 1]),
)
def test_an_echo_peaks_at_its_range_and_speed(chirps, echo, length, count, reach, speed, sign):
    chirps = replace(chirps, samples_per_chirp=length, chirps_per_frame=count)
    range_m, doppler_mps = reach * chirps.max_range_m, sign * speed * chirps.max_doppler_mps
    to_maps = RangeDoppler(chirps)
    maps = to_maps(echo(chirps, range_m, doppler_mps))
    row, column = peak(maps)
    assert maps.dtype == np.complex64
    assert maps.shape == (3, len(to_maps.range_m), len(to_maps.doppler_mps))
    assert abs(to_maps.range_m[row] - range_m) <= 0.51 * chirps.range_step_m
    assert abs(to_maps.doppler_mps[column] - doppler_mps) <= 0.51 * chirps.doppler_step_mps
    assert 70 < abs(maps[0, row, column]) < 101


def test_a_longer_path_has_the_greater_phase(chirps, echo):
    maps = RangeDoppler(chirps)(echo(chirps, 0.4, -1.0, phases_rad=np.array([0, 0.3, 1.1])))
    cells = maps[:, *peak(maps)]
    assert np.angle(cells / cells[0]) == pytest.approx([0, 0.3, 1.1], abs=0.01)


def test_offsets_and_still_things_vanish(chirps, echo):
    offsets = np.random.default_rng(0).normal(0, 50, (3, 32, 1))
    assert np.abs(RangeDoppler(chirps)(echo(chirps, 0.3, 0, 1000) + offsets)).max() < 0.01


def test_a_stack_gives_what_its_frames_give(chirps):
    frames = np.random.default_rng(0).integers(0, 4096, (4, *chirps.shape), np.uint16)
    to_maps = RangeDoppler(chirps)
    np.testing.assert_allclose(to_maps(frames), [to_maps(frame) for frame in frames], atol=1e-3)


@pytest.mark.parametrize(("length", "count"), [(1, 1), (2, 1), (1, 2), (3, 3)])
def test_the_smallest_profiles_give_finite_maps(chirps, length, count):
    chirps = replace(chirps, samples_per_chirp=length, chirps_per_frame=count)
    maps = RangeDoppler(chirps)(np.ones(chirps.shape, np.uint16))
    assert maps.size
    assert np.isfinite(maps).all()


def test_a_frame_of_another_shape_is_refused(chirps):
    with pytest.raises(InputError, match="does not fit"):
        RangeDoppler(chirps)(np.zeros((3, 64, 32)))


def test_a_real_push_approaches(real_data):
    capture = FusionCapture(real_data / "bgt60/recordings/push")
    to_maps, frames = RangeDoppler(capture.chirps), list(capture)
    (early, speed), (late, _) = (peak(to_maps(frames[index].samples)) for index in (19, 24))
    assert to_maps.doppler_mps[speed] < -1
    assert to_maps.range_m[late] < to_maps.range_m[early] - 0.1


@given(
    step_m=st.floats(0.028, 0.06),
    count=st.sampled_from([16, 32, 64]),
    period_s=st.floats(2.5e-4, 5e-4),
)
def test_every_profile_puts_an_echo_in_the_same_cell(chirps, echo, step_m, count, period_s):
    chirps = replace(chirps, range_step_m=step_m, chirps_per_frame=count, chirp_period_s=period_s)
    grid = Grid()
    maps = RangeDoppler(chirps)(echo(chirps, 0.41, -1.55, phases_rad=np.array([0.2, 0, 0.9])))
    regridder = Regridder(chirps, grid)
    power = regridder.power(maps)
    assert np.average(grid.range_m, weights=power.sum(1)) == pytest.approx(0.41, abs=0.01)
    assert np.average(grid.doppler_mps, weights=power.sum(0)) == pytest.approx(-1.55, abs=0.06)
    assert power.sum() == pytest.approx(2.25 * 100**2, rel=0.15)
    phasors = regridder.phasors(maps).reshape(2, 2, -1)[..., power.argmax()]
    assert np.arctan2(phasors[:, 1], phasors[:, 0]) == pytest.approx([0.7, -0.9], abs=0.01)


def test_elevation_is_blank_without_the_third_antenna(chirps, echo):
    chirps = replace(chirps, antennas=(1, 3))
    phasors = Regridder(chirps, Grid()).phasors(RangeDoppler(chirps)(echo(chirps, 0.41, -1.55)))
    assert phasors[0].max() == pytest.approx(1)
    assert not phasors[2:].any()


def test_levels_do_not_depend_on_the_gain(chirps, echo):
    frame = echo(chirps, 0.3, 1, 20) + np.random.default_rng(0).normal(0, 2, chirps.shape)
    regridder = Regridder(chirps, Grid())
    powers = [regridder.power(RangeDoppler(chirps)(gain * frame)) for gain in (1, 8)]
    quiet, loud = (level_db(power, regridder.noise_power(power)) for power in powers)
    np.testing.assert_allclose(quiet, loud, atol=0.05)
    assert np.mean(quiet > 0) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("change", "rotate_deg", "reason"),
    [
        ({"antennas": (1,)}, 0, "RX1 and RX3"),
        ({"antennas": (1, 3)}, 90, "RX2 and RX3"),
        ({"frame_period_s": 0.1}, 0, "20 frames a second or more (this profile has 10.0)"),
        ({"range_step_m": 0.15}, 0, "6 cm or less (this profile has 15.0 cm)"),
        ({"samples_per_chirp": 8}, 0, "a range of"),
        ({"chirps_per_frame": 1}, 0, "8 chirps"),
    ],
)
def test_an_unfit_profile_is_told_why(chirps, change, rotate_deg, reason):
    assert reason in unfit_reason(replace(chirps, **change), rotate_deg)


def test_a_profile_at_the_limits_is_fit(chirps):
    limits = replace(chirps, antennas=(1, 3), frame_period_s=0.05008, range_step_m=0.06)
    assert unfit_reason(limits) is None
