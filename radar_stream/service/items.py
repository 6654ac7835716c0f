"""What the service's processes say to each other.

    driver --Delivery, Finished--> worker --Worked, messages, Finished--> supervisor
    driver --Tally--> supervisor --Wanted--> worker --Described, Refused--> supervisor
    driver --RawBytes--> recorder <--Begin, Entry, Finish-- supervisor <--Recorded-- recorder
    every child --Ready, Beat, Failed--> supervisor

A frame's result and the frame itself reach the supervisor in one item, and it alone feeds the
recorder with them. So whichever process dies, a recording holds just what was published.
"""

import msgspec
from msgspec import Struct

from radar_drivers.imu import ImuHealth
from radar_stream.messages import Gesture, Pose, Recording, StageMessage, Status
from radar_stream.readings import Losses, Reading
from radar_stream.recording.schema import Raw, Setup
from radar_stream.settings import Rotation
from radar_stream.stages import Facts


class Item(Struct, tag_field="kind"):
    """Shares its tag field with `Message`, so that one queue can carry both."""


class Mark(Struct, frozen=True):
    """The latest frame that was read, from which a new driver goes on numbering."""

    index: int
    time_ns: int


class Tally(Item):
    """A driver process's state and counts. One that is lost is made good by the next."""

    sensor: str
    generation: int = 0
    """How many drivers this radar had before."""
    made_ns: int = 0
    frames: int = 0
    dropped_frames: int = 0
    unrecorded_bytes: int = 0
    losses: Losses = msgspec.field(default_factory=Losses)
    imu: ImuHealth | None = None
    problem: str | None = None
    board: str | None = None
    rotate_deg: Rotation | None = None
    mark: Mark | None = None


class Delivery(Item):
    sensor: str
    reading: Reading
    tally: Tally | None = None
    """Comes with each frame, and counts it."""
    is_run_up: bool = False


class Finished(Item):
    """Goes through the worker, and so arrives after the sensor's last message."""

    tally: Tally


class Wanted(Item):
    """The kinds of message that have a subscriber, by sensor."""

    kinds: dict[str, set[str]]


class Worked(Item):
    """What became of one reading. The data on the way follows as messages of their own."""

    sensor: str
    used: bool = True
    result: Pose | Gesture | None = None
    reading: Reading | None = None
    """Only while recording."""
    tally: Tally | None = None
    received_ns: int = 0
    clipped: dict[str, float] = {}


class Described(Item):
    """Sent before `Ready`, and whenever the facts change."""

    sensor: str
    facts: Facts


class Refused(Item):
    """The estimator has failed, and rests. With no message, it has started afresh."""

    sensor: str
    message: str | None
    is_set_up_wrongly: bool = False
    """Found in the radar's first frames, so that it is no passing fault."""


class Begin(Item):
    setup: Setup


class RawBytes(Item):
    sensor: str
    reads: list[Raw]


class Entry(Item):
    sensor: str
    step: int
    to_unix_ns: int
    reading: Reading
    used: bool
    result: Pose | Gesture | None


class Finish(Item):
    """Follows the last entry."""


class Recorded(Item):
    radars: dict[str, Recording]
    finished: bool = False


class Ready(Item):
    child: str
    inbox: str


class Beat(Item):
    child: str
    due_ns: int
    """When the child's main loop is overdue, unless a later beat says otherwise."""


class Failed(Item):
    child: str
    message: str
    is_foreseen: bool
    """Its message is meant for the user. Anything else is a bug."""
    bad_input: bool
    traceback: str


ToWorker = Delivery | Finished | Wanted
ToRecorder = Begin | RawBytes | Entry | Status | Finish
FromChild = Ready | Beat | Failed
ToSupervisor = FromChild | StageMessage | Worked | Described | Refused | Tally | Finished | Recorded


def as_text(text: object) -> str:
    """A path that is not valid text would otherwise fail to be encoded."""
    return str(text).encode(errors="replace").decode()
