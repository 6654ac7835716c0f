"""What a radar reports of a scene: few points, with poor angles, among ghosts and movers."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radar_stream.rotations import Array
from radar_stream.simulation.chance import log_uniform
from radar_stream.simulation.motion import RATE_HZ, Motion
from radar_stream.simulation.scenes import Scene

if TYPE_CHECKING:
    from radar_drivers.awr1843 import Profile

# The columns of an echo. Only an echo of something static, from its own direction, has a true
# azimuth; for all others it is NaN.
RANGE, DIRECTION, DOPPLER, LEVEL, TRUE_AZIMUTH = 0, slice(1, 4), 4, 5, 6
_SIDEWAYS = slice(2, 4)
_MAX_SINE = 0.96


@dataclass(frozen=True)
class RadarModel:
    """A radar's settings and flaws. The defaults are those of a single chip indoors."""

    frame_period_s: float = 0.1
    range_step_m: float = 0.05
    max_range_m: float = 12.0
    doppler_step_mps: float = 0.12
    max_doppler_mps: float = 4.0
    has_elevation: bool = True
    typical_points: float = 40.0
    max_points: int = 250
    sine_step: float = 1 / 32
    """Angles are measured as sines, in steps of this size."""
    azimuth_noise_rad: float = 0.035
    elevation_noise_rad: float = 0.07
    doppler_noise_mps: float = 0.02
    threshold_db: float = 15.0
    """The SNR reported for the weakest point; NaN for a radar that reports none."""
    sine_scale: float = 1.0
    """Antennas that are not half a wavelength apart stretch every angle."""
    wrong_angle_share: float = 0.05
    ghost_share: float = 0.05
    false_alarm_share: float = 0.03
    ground_clutter_share: float = 0.05
    rail_echoes: float = 0.0
    """Points from abeam, where a rail or a wall throws the beam back and forth."""
    neighbour_share: float = 0.0
    """How often a peak's neighbouring cells are reported too, as with peak grouping off."""
    own_echoes: int = 1
    """Points on the vehicle itself, and antenna leakage."""

    @classmethod
    def from_profile(cls, profile: "Profile") -> "RadarModel":
        return cls(
            frame_period_s=profile.frame_period_s,
            range_step_m=profile.range_step_m,
            max_range_m=profile.max_range_m,
            doppler_step_mps=profile.doppler_step_mps,
            max_doppler_mps=profile.max_doppler_mps,
            has_elevation=profile.has_elevation,
            max_points=profile.max_points_per_frame,
        )

    @classmethod
    def random_single_chip(cls, rng: Generator, top_speed_mps: float) -> "RadarModel":
        # Most people choose a profile that covers their speed, but not all.
        max_doppler_mps = max(1.0, top_speed_mps * log_uniform(rng, 0.7, 5))
        bins = rng.choice([8, 16, 16, 32, 64])
        while max_doppler_mps / bins > 0.1 + 0.2 * top_speed_mps:
            bins *= 2
        max_range_m = log_uniform(rng, 7, 20) + 2 * top_speed_mps
        azimuth_noise_rad = log_uniform(rng, 0.015, 0.08)
        return cls(
            frame_period_s=rng.choice([1 / 30, 1 / 30, 0.05, 0.1, 0.1]),
            range_step_m=max_range_m / rng.choice([100, 200, 256]),
            max_range_m=max_range_m,
            doppler_step_mps=max_doppler_mps / bins,
            max_doppler_mps=max_doppler_mps,
            has_elevation=rng.random() < 0.75,
            typical_points=log_uniform(rng, 3, 70),
            azimuth_noise_rad=azimuth_noise_rad,
            elevation_noise_rad=azimuth_noise_rad * rng.uniform(1, 3),
            doppler_noise_mps=log_uniform(rng, 0.005, 0.05),
            threshold_db=rng.uniform(6, 18) if rng.random() < 0.75 else math.nan,
            sine_scale=rng.normal(1, 0.02),
            wrong_angle_share=rng.uniform(0, 0.2),
            ghost_share=rng.uniform(0, 0.15),
            false_alarm_share=rng.uniform(0, 0.08),
            ground_clutter_share=rng.uniform(0, 0.3) * (rng.random() < 0.5),
            neighbour_share=rng.uniform(0.3, 1) * (rng.random() < 0.25),
            own_echoes=int(rng.integers(0, 4)),
        )

    @classmethod
    def random_automotive(cls, rng: Generator) -> "RadarModel":
        return cls(
            frame_period_s=rng.uniform(0.05, 0.1),
            range_step_m=rng.uniform(0.1, 0.4),
            max_range_m=rng.uniform(60, 160),
            doppler_step_mps=log_uniform(rng, 0.01, 0.3),
            max_doppler_mps=80.0,
            has_elevation=rng.random() < 0.15,
            typical_points=log_uniform(rng, 5, 140),
            sine_step=0.002,
            azimuth_noise_rad=log_uniform(rng, 0.003, 0.025),
            elevation_noise_rad=0.03,
            doppler_noise_mps=log_uniform(rng, 0.02, 0.12),
            threshold_db=rng.uniform(-6, 12),
            wrong_angle_share=rng.uniform(0, 0.08),
            ghost_share=rng.uniform(0, 0.1),
            false_alarm_share=rng.uniform(0, 0.08),
            ground_clutter_share=0.0,
            rail_echoes=log_uniform(rng, 1, 15) * (rng.random() < 0.5),
            own_echoes=0,
        )


class Observer:
    """One radar on its way through one scene."""

    def __init__(self, rng: Generator, radar: RadarModel, scene: Scene, motion: Motion) -> None:
        self._rng, self._radar, self._scene, self._motion = rng, radar, scene, motion
        self._rotations = motion.rotation.as_matrix()
        self._gain_db = np.concatenate(
            [
                scene.gain_db,
                rng.normal(3, 6, len(scene.mirrors)),
                *(mover.gain_db for mover in scene.movers),
            ]
        )
        # An object's brightness and apparent angle change with the side it is seen from.
        self._aspect_waves = rng.normal(0, 1, (len(self._gain_db), 3, 3)) * [2.5, 6, 6]
        self._aspect_phases_rad = rng.uniform(0, 2 * np.pi, (len(self._gain_db), 3))
        self._rail_m = rng.uniform(1.5, 6)
        self._fading_db = rng.uniform(1, 4)
        self._own = self._random_echoes(radar.own_echoes, rng.uniform(0.1, 1.2), 0.0)
        # Leakage in the chip can show at the far end of the range too.
        self._own[rng.random(radar.own_echoes) < 0.1, RANGE] = 0.98 * radar.max_range_m
        self._threshold_db = self._fit_threshold()

    def observe(self, sample: int) -> tuple[NDArray[np.float32], Array]:
        """The points at a sample of the motion, and the true azimuths of the static ones."""
        echoes = self._echoes(sample)
        echoes[:, LEVEL] -= self._threshold_db
        echoes = echoes[echoes[:, LEVEL] > 0]
        own = self._own[self._rng.random(len(self._own)) < 0.7]
        echoes = np.vstack([echoes, self._ghosts(echoes), self._clutter(sample), own])
        echoes = np.vstack([echoes, self._rail(sample)])
        echoes = self._with_neighbours(self._blurred(echoes))
        echoes = echoes[echoes[:, RANGE] < self._radar.max_range_m]
        echoes = echoes[np.argsort(echoes[:, RANGE])][: self._radar.max_points]
        return self._quantised(echoes), echoes[:, TRUE_AZIMUTH]

    def _echoes(self, sample: int) -> Array:
        """Every scatterer in view, before detection."""
        scene, place_m = self._scene, self._motion.position_m[sample]
        normals = scene.mirrors[:, :3]
        # A flat surface answers from the point nearest the radar, which slides along with it.
        glints_m = place_m + normals * (scene.mirrors[:, 3] - normals @ place_m)[:, None]
        movers_m, movers_mps = scene.movers_at(sample / RATE_HZ, self._rng)
        offsets_m = np.vstack([scene.landmarks_m, glints_m, movers_m]) - place_m
        range_m = np.linalg.norm(offsets_m, axis=1)
        ahead = offsets_m @ self._rotations[sample][:, 0] > 0.1 * range_m
        seen = np.flatnonzero(ahead & (range_m > 0.2) & (range_m < self._radar.max_range_m))
        range_m = range_m[seen]
        bearings = offsets_m[seen] / range_m[:, None]
        directions = bearings @ self._rotations[sample]

        doppler_mps = -directions @ self._motion.velocity_mps[sample]
        mover = seen - (len(offsets_m) - len(movers_m))
        moves = mover >= 0
        doppler_mps[moves] += np.sum(bearings[moves] * movers_mps[mover[moves]], axis=1)

        aspect = np.einsum("ni,nij->nj", bearings, self._aspect_waves[seen])
        aspect = np.sin(aspect + self._aspect_phases_rad[seen])
        beam_db = -8 * directions[:, 1] ** 2 - 12 * (directions[:, 0] < 0.25)
        beam_db -= (8 if self._radar.has_elevation else 60) * directions[:, 2] ** 2
        level_db = self._gain_db[seen] + beam_db + 6 * aspect[:, 0] - 15 * np.log10(range_m + 1)
        level_db += self._rng.normal(0, self._fading_db, len(seen))
        azimuth_rad = np.where(moves, np.nan, np.arctan2(directions[:, 1], directions[:, 0]))
        directions[:, 1:] += aspect[:, 1:] * self._angle_noise_rad()
        echoes: Array = np.c_[range_m, directions, doppler_mps, level_db, azimuth_rad]
        return echoes

    def _fit_threshold(self) -> float:
        """The level that lets the typical number of static points through."""
        samples = np.linspace(0, len(self._motion) - 1, 12).astype(int)
        echoes = np.vstack([self._echoes(sample) for sample in samples])
        levels_db = np.sort(echoes[~np.isnan(echoes[:, TRUE_AZIMUTH]), LEVEL])
        wanted = min(round(self._radar.typical_points * len(samples)), len(levels_db))
        return float(levels_db[-wanted]) if wanted else 0.0

    def _ghosts(self, echoes: Array) -> Array:
        """Echoes that bounced again: off the vehicle and back, or off something else."""
        rng = self._rng
        ghosts = echoes[rng.random(len(echoes)) < self._radar.ghost_share]
        twice = rng.random(len(ghosts)) < 0.3
        ghosts[:, RANGE] *= np.where(twice, 2, rng.uniform(1.05, 1.8, len(ghosts)))
        ghosts[:, DOPPLER] *= np.where(twice, 2, rng.uniform(0.3, 1.4, len(ghosts)))
        ghosts[:, LEVEL] *= 0.5
        ghosts[:, TRUE_AZIMUTH] = np.nan
        return ghosts

    def _clutter(self, sample: int) -> Array:
        """False alarms anywhere, and faint echoes of the ground just ahead."""
        rng, radar = self._rng, self._radar
        shares = np.array([radar.false_alarm_share, radar.ground_clutter_share])
        alarms, patches = rng.poisson(shares * radar.typical_points)
        velocity_mps = self._motion.velocity_mps[sample]
        spread_mps = min(radar.max_doppler_mps, 2 + 2 * math.hypot(*velocity_mps))
        false = self._random_echoes(alarms, radar.max_range_m, spread_mps)
        ground = self._random_echoes(patches, 2.0, 0.0)
        height_m = self._motion.position_m[sample, 2]
        ground[:, RANGE] += 1.3 * height_m
        ground[:, 3] = -height_m / ground[:, RANGE]
        ground[:, DIRECTION] = _completed(ground[:, _SIDEWAYS])
        ground[:, DOPPLER] = -ground[:, DIRECTION] @ velocity_mps
        ground[:, TRUE_AZIMUTH] = np.arctan2(ground[:, 2], ground[:, 1])
        return np.vstack([false, ground])

    def _rail(self, sample: int) -> Array:
        rng, velocity_mps = self._rng, self._motion.velocity_mps[sample]
        forward, left, up = velocity_mps
        if not self._radar.rail_echoes or abs(left) <= 0.3 * math.hypot(forward, left, up):
            return np.empty((0, 7))
        echoes = self._random_echoes(rng.poisson(self._radar.rail_echoes), 0.3, 0.0)
        azimuth_rad = rng.normal(math.atan(-forward / left), 0.01, len(echoes))
        echoes[:, RANGE] += self._rail_m * rng.geometric(0.25, len(echoes))
        echoes[:, DIRECTION] = _completed(np.c_[np.sin(azimuth_rad), np.zeros(len(echoes))])
        echoes[:, DOPPLER] = -echoes[:, DIRECTION] @ velocity_mps
        echoes[:, TRUE_AZIMUTH] = azimuth_rad
        return echoes

    def _random_echoes(self, count: int, max_range_m: float, max_doppler_mps: float) -> Array:
        rng, echoes = self._rng, np.full((count, 7), np.nan)
        echoes[:, RANGE] = rng.uniform(0.03, max_range_m, count)
        echoes[:, DIRECTION] = _completed(rng.uniform(-1, 1, (count, 2)) * [0.85, 0.5])
        echoes[:, DOPPLER] = rng.uniform(-max_doppler_mps, max_doppler_mps, count)
        echoes[:, LEVEL] = rng.exponential(3, count)
        return echoes

    def _blurred(self, echoes: Array) -> Array:
        """Weak echoes have the worst angles, and some land on a side lobe."""
        rng, count = self._rng, len(echoes)
        weakness = 0.35 + np.exp(-echoes[:, LEVEL] / 8)
        noise = rng.standard_t(5, (count, 2)) * self._angle_noise_rad()
        echoes[:, _SIDEWAYS] += 0.7 * weakness[:, None] * noise
        echoes[:, _SIDEWAYS] *= self._radar.sine_scale
        # Towards the edges, side lobes win more often.
        at_edge = 4 * (echoes[:, _SIDEWAYS] ** 2).sum(axis=1) ** 3
        wrong = rng.random(count) < self._radar.wrong_angle_share * (weakness + at_edge)
        echoes[wrong, _SIDEWAYS] = rng.uniform(-0.9, 0.9, (wrong.sum(), 2))
        echoes[wrong, TRUE_AZIMUTH] = np.nan
        echoes[:, DOPPLER] += rng.normal(0, self._radar.doppler_noise_mps, count)
        echoes[:, RANGE] += rng.normal(0, 0.25 * self._radar.range_step_m, count)
        return echoes

    def _with_neighbours(self, echoes: Array) -> Array:
        radar, spilled = self._radar, [echoes]
        if not radar.neighbour_share:
            return echoes
        for column, step in ((RANGE, radar.range_step_m), (DOPPLER, radar.doppler_step_mps)):
            for sign in (-1, 1):
                loss_db = self._rng.uniform(3, 8, len(echoes))
                spills = self._rng.random(len(echoes)) < radar.neighbour_share
                spills &= echoes[:, LEVEL] > loss_db
                neighbours = echoes[spills]
                neighbours[:, column] += sign * step
                neighbours[:, LEVEL] -= loss_db[spills]
                spilled.append(neighbours)
        return np.vstack(spilled)

    def _quantised(self, echoes: Array) -> NDArray[np.float32]:
        radar = self._radar
        sines = np.round(echoes[:, _SIDEWAYS] / radar.sine_step) * radar.sine_step
        sines[:, 1] *= radar.has_elevation
        range_m = (
            np.maximum(np.round(echoes[:, RANGE] / radar.range_step_m), 1) * radar.range_step_m
        )
        bins = round(radar.max_doppler_mps / radar.doppler_step_mps)
        doppler_bin = (np.round(echoes[:, DOPPLER] / radar.doppler_step_mps) + bins) % (2 * bins)
        doppler_mps = (doppler_bin - bins) * radar.doppler_step_mps
        snr_db = np.round(echoes[:, LEVEL] + radar.threshold_db, 1)
        points: Array = np.c_[_completed(sines) * range_m[:, None], doppler_mps, snr_db]
        return points.astype(np.float32)

    def _angle_noise_rad(self) -> Array:
        return np.array([self._radar.azimuth_noise_rad, self._radar.elevation_noise_rad])


def _completed(sines: Array) -> Array:
    """Unit directions ahead of the radar, from their y and z parts."""
    length = np.hypot(sines[:, 0], sines[:, 1])
    shrink = _MAX_SINE / np.maximum(length, _MAX_SINE)
    return np.column_stack([np.sqrt(1 - (length * shrink) ** 2), sines * shrink[:, None]])
