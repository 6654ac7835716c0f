"""Hand gestures from range-Doppler maps: a U-Net denoises, EfficientNet-B0 classifies."""

from radar_stream.gesture.detector import DEFAULT_RANGE_M, DEFAULT_THRESHOLD, GestureDetector
from radar_stream.gesture.events import GESTURES, GestureEvent
from radar_stream.gesture.grid import unfit_reason
from radar_stream.gesture.model import GestureModel
from radar_stream.gesture.mounting import ROTATIONS_DEG, find_rotation
from radar_stream.gesture.scoring import Score, TrueGesture, score

__all__ = [
    "DEFAULT_RANGE_M",
    "DEFAULT_THRESHOLD",
    "GESTURES",
    "ROTATIONS_DEG",
    "GestureDetector",
    "GestureEvent",
    "GestureModel",
    "Score",
    "TrueGesture",
    "find_rotation",
    "score",
    "unfit_reason",
]
