"""Tells a message's age, although its sender's clock is neither ours nor steady.

A status is stamped as it is sent, so the one that took least time to be read gives the offset
between the sender's clock and our monotonic one. A queue or a stalled network delays messages but
keeps their stamps in order. Stamps that go back mean that the sender's clock was set.
"""

from dataclasses import dataclass

_STATUS_PERIOD_NS = 1_000_000_000
_PROMPT_NS = 300_000_000
_RECOVERY = 0.05
"""How fast the offset may grow: enough for drift and small steps, too slow to follow a stall."""


@dataclass
class SenderClock:
    """Holds from one backward step to the next, so a waiting message can keep its own."""

    offset_ns: int
    """From the sender's clock to our monotonic one."""
    stamp_ns: int | None = None
    read_ns: int = 0
    is_guess: bool = True
    """The offset starts as that of a clock like ours, and a status that waited proves little."""

    def age_s(self, stamp_ns: int, now_ns: int) -> float:
        return (now_ns - stamp_ns - self.offset_ns) / 1e9

    def after_status(self, stamp_ns: int, arrived_after_ns: int, read_ns: int) -> "SenderClock":
        """Learn from a status that arrived between those two times, and return the clock to use."""
        longest_ns = read_ns - stamp_ns
        if self.stamp_ns is not None and stamp_ns < self.stamp_ns:
            offset_ns = self.offset_ns + self.stamp_ns + _STATUS_PERIOD_NS - stamp_ns
            return SenderClock(min(offset_ns, longest_ns), stamp_ns, read_ns, self.is_guess)
        if not self.is_guess:
            self.offset_ns += round(_RECOVERY * min(read_ns - self.read_ns, _STATUS_PERIOD_NS))
        elif stamp_ns + self.offset_ns < arrived_after_ns:
            self.offset_ns, self.is_guess = longest_ns, False
        else:
            self.is_guess = read_ns - arrived_after_ns > _PROMPT_NS
        self.offset_ns = min(self.offset_ns, longest_ns)
        self.stamp_ns, self.read_ns = stamp_ns, read_ns
        return self
