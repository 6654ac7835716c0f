"""What every file format gives, and the choices that go with opening one."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from radar_drivers.frames import Chirps
from radar_stream.readings import Losses, Reading
from radar_stream.rig import Rig
from radar_stream.settings import DEFAULT_NAME, DeviceName


class Capture(ABC):
    """One radar's readings, read anew in flat memory each time that it is iterated.

    It raises only `InputError`.
    """

    device: DeviceName
    """The one whose kind of frames it holds."""
    name: str = DEFAULT_NAME
    """Tells it from the other radars at the same path."""
    chirps: Chirps | None = None
    lead_s: float = 0.0
    """From the first frame of any radar at the same path to the first of this one."""
    losses: Losses
    """What the latest pass has found missing so far."""
    progress: float = 0.0
    """How far the latest pass has come, from 0 to 1."""

    @property
    def rig(self) -> Rig | None:
        return None

    @property
    def label(self) -> str:
        """What a user knows it by, among the radars at its path."""
        return self.name

    def answers_to(self, name: str) -> bool:
        return name == self.name

    @abstractmethod
    def __iter__(self) -> Iterator[Reading]:
        """At least one frame, with times on the capture's own clock."""

    @abstractmethod
    def describe(self) -> dict[str, object]:
        """The facts that `info` prints."""
