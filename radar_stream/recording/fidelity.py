"""Replays a recording as it ran, and checks the results against those that were published."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import asdict

from radar_drivers.errors import InputError
from radar_stream.messages import Gesture, Message, Pose
from radar_stream.recording.reader import RecordedRadar
from radar_stream.recording.schema import Estimator
from radar_stream.results import Comparison
from radar_stream.settings import EstimatorSettings
from radar_stream.stages import Facts, file_sha256

log = logging.getLogger(__name__)

# These tell one playing from another. `epoch` goes on rising over the runs of a folder.
_OWN_TO_A_PLAYING = frozenset({"sensor", "source", "run", "seq", "epoch"})


class Fidelity:
    """Follows one pass over a recording."""

    def __init__(self, recording: RecordedRadar, facts: Facts) -> None:
        self._recording = recording
        self._facts = facts
        self._results = self._differences = 0

    def compare(self, made: Sequence[Message]) -> None:
        """Give it the messages of the frame that the recording yielded last."""
        result = next((each for each in made if isinstance(each, Pose | Gesture)), None)
        live = self._recording.live_result
        self._results += live is not None
        self._differences += _substance(result) != _substance(live)

    def comparison(self) -> Comparison:
        causes = self._causes() if self._differences else []
        skipped, damage = self._recording.skipped_frames, asdict(self._recording.gaps)
        return Comparison(self._results, self._differences, skipped, damage, causes)

    def report(self) -> None:
        if self._differences:
            log.warning(
                "In %d frames, %s differs from the live run: %s.",
                self._differences,
                self._recording.name,
                "; ".join(self._causes())
                or "the settings, the release or the processor are others",
            )

    def _causes(self) -> list[str]:
        recording, facts = self._recording, self._facts
        live, missing = recording.setup.estimator, recording.gaps.unrecorded_inputs
        findings = {
            f"{missing} of the live run's inputs are not in these files": missing > 0,
            "the model is not the one that ran live": facts.model_sha256 != live.model_sha256,
            f"the live run used {live.provider}": facts.provider != live.provider,
            "--afresh was given": recording.use_skipped_frames,
        }
        return [cause for cause, holds in findings.items() if holds]


def as_recorded(live: Estimator, given: EstimatorSettings) -> EstimatorSettings:
    """The live run's settings, wherever the user gave none."""
    odometry = given.odometry or live.odometry
    if odometry == "doppler" and given.odometry is None and given.model:
        odometry = None
    on_cpu = given.provider == "auto" and live.provider == "CPUExecutionProvider"
    return replace(
        given,
        odometry=odometry,
        range_m=given.range_m or live.range_m,
        range_offset_m=live.range_offset_m
        if given.range_offset_m is None
        else given.range_offset_m,
        threshold=given.threshold or live.threshold,
        model=given.model or (None if odometry == "doppler" else _own_model(live)),
        provider="cpu" if on_cpu else given.provider,
    )


def _own_model(live: Estimator) -> Path | None:
    if live.model is None:
        return None
    path = Path(live.model)
    if not (path.is_file() and file_sha256(path) == live.model_sha256):
        raise InputError(
            f"the live run used the model {path}, which is not there or has changed: "
            "give it, or another, as --model"
        )
    return path


def _substance(result: Pose | Gesture | None) -> dict[str, object]:
    fields = asdict(result) if result else {}
    return {name: value for name, value in fields.items() if name not in _OWN_TO_A_PLAYING}
