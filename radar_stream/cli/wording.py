"""Messages as lines for people."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from radar_drivers.imu import ImuHealth
from radar_stream import messages
from radar_stream.messages import FrameMessage, Message, Status

_NOTABLE_CLIPPING = 0.01


def message_text(message: Message) -> str:
    match message:
        case FrameMessage():
            return f"frame {message.frame}: {_frame_text(message)}"
        case messages.Imu():
            return f"{len(message.age_s)} samples"
        case Status():
            return status_text(message)
    raise NotImplementedError(message.kind)


def status_text(status: Status) -> str:
    if status.state in ("disconnected", "failed"):
        return status.state
    if status.odometry:
        work = f"{status.odometry} odometry"
    elif status.rotate_deg is not None:
        work = "maps only" if status.gestures_off else f"gestures at --rotate {status.rotate_deg}"
    else:
        return status.state
    where = f" on {status.provider}" if status.provider else ""
    return f"{status.state}, {work}{where}, {flow_text(status)}"


def flow_text(status: Status) -> str:
    parts = [f"{status.poses} poses"]
    if not status.odometry:
        parts = [f"{status.frames} frames", f"{status.gestures} gestures"]
    if status.state == "streaming" and status.latency_median_s is not None:
        rate_hz = status.pose_rate_hz if status.odometry else status.frame_rate_hz
        parts += [f"{rate_hz:.0f} Hz", f"{status.latency_median_s * 1e3:.1f} ms latency"]
    if status.dropped_frames or status.lost_frames:
        parts.append(f"{status.dropped_frames} frames dropped, {status.lost_frames} lost")
    if status.restarts:
        parts.append(f"{status.restarts} restarts")
    if status.recording:
        parts.append("recording" if status.recording.state == "recording" else "recording paused")
    if status.imu:
        parts.append(f"IMU {status.imu.state}")
    return ", ".join(parts)


def imu_news(before: ImuHealth, now: ImuHealth) -> list[str]:
    """A line as an outage begins, and one as it ends. Both may fall between two reports."""
    has_failed = now.outages > before.outages
    lines = [f"Carrying on without the IMU. {now.problem or ''}".strip()] if has_failed else []
    if now.state == "streaming" and (has_failed or before.problem):
        lines.append("Using the IMU again.")
    return lines


def remarks(gestures_off: str | None, clipping: Mapping[str, float]) -> list[str]:
    """What a user should hear once. The words stay the same while the cause does."""
    lines = [f"Gestures are off, and only maps are made: {gestures_off}."] if gestures_off else []
    return lines + [
        f"{antenna} clips over {_NOTABLE_CLIPPING:.0%} of its samples: "
        "lower if_gain_dB, or raise hp_cutoff_Hz."
        for antenna, share in clipping.items()
        if share > _NOTABLE_CLIPPING
    ]


def vector_text(values: list[float]) -> str:
    return " ".join(f"{value:+z.2f}" for value in values)


def _frame_text(message: FrameMessage) -> str:
    match message:
        case messages.Pose():
            return (
                f"at {vector_text(message.position_m)} m, "
                f"moving {vector_text(message.velocity_mps)} m/s ({message.quality})"
            )
        case messages.Gesture():
            return f"{message.gesture} (confidence {message.confidence:.2f})"
        case messages.Points():
            return f"{len(message.points)} points"
        case messages.Projection(image=array) | messages.Denoised(level_db=array):
            return _shape_text(array)
        case messages.Adc():
            return _shape_text(message.samples)
        case messages.RangeDopplerMaps():
            return _shape_text(message.maps)
    raise NotImplementedError(message.kind)


def _shape_text(array: NDArray[Any]) -> str:
    return " x ".join(map(str, array.shape))
