"""Which upstream a sensor's name belongs to, so that two radars never share one in a proxy.

The first to use a name keeps it while it is heard. A new run at the same upstream is a restart, and
carries straight on. Another upstream gets the name once its holder has stopped or gone silent; if
the two were ever heard side by side, only after long enough for the holder to restart.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from radar_stream.link import DEAD_AFTER_S
from radar_stream.messages import Message, Status, WireError

MAX_NAMES = 1024
"""Of one upstream."""
HOLD_S = 60.0


@dataclass
class _Claim:
    upstream: str
    run: str
    heard_s: float
    has_stopped: bool = False
    former_runs: deque[str] = field(default_factory=lambda: deque(maxlen=16))
    rivals_heard_s: dict[str, float] = field(default_factory=dict)
    duplicates: set[str] = field(default_factory=set)
    """The rivals after which the holder was heard again."""

    def yields_to(self, upstream: str, run: str, now_s: float) -> bool:
        if upstream == self.upstream and run not in self.former_runs:
            return True
        if upstream in self.duplicates and upstream != self.upstream:
            return now_s - self.heard_s >= HOLD_S
        return self.has_stopped or now_s - self.heard_s >= DEAD_AFTER_S


class Names:
    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._claims: dict[str, _Claim] = {}
        self._held = Counter[str]()

    def admits(self, upstream: str, message: Message, now_s: float) -> bool:
        """Whether the message is from its name's holder. Raises `WireError` past `MAX_NAMES`."""
        name = message.sensor
        if (claim := self._claims.get(name)) is None:
            self._charge(upstream)
            claim = self._claims[name] = _Claim(upstream, message.run, now_s)
        elif (upstream, message.run) != (claim.upstream, claim.run):
            if not claim.yields_to(upstream, message.run, now_s):
                claim.rivals_heard_s[upstream] = now_s
                return False
            self._hand_over(claim, upstream, message)
        claim.heard_s = now_s
        claim.has_stopped = isinstance(message, Status) and message.state == "stopped"
        for rival in claim.rivals_heard_s.keys() - claim.duplicates:
            claim.duplicates.add(rival)
            self._report(
                f"Duplicate sensor name {name!r}: forwarding that of {claim.upstream}, "
                f"not that of {rival}. Give one of them another name."
            )
        return True

    def duplicates(self) -> list[tuple[str, str]]:
        """Each name that is in use twice, with the upstream that is being left out."""
        return [(name, rival) for name, claim in self._claims.items() for rival in claim.duplicates]

    def forget_the_silent(self, now_s: float) -> None:
        for name, claim in list(self._claims.items()):
            for rival, heard_s in list(claim.rivals_heard_s.items()):
                if now_s - heard_s >= DEAD_AFTER_S:
                    del claim.rivals_heard_s[rival]
                    claim.duplicates.discard(rival)
            if now_s - claim.heard_s >= HOLD_S and not claim.rivals_heard_s:
                self._held[self._claims.pop(name).upstream] -= 1

    def _hand_over(self, claim: _Claim, upstream: str, message: Message) -> None:
        if upstream != claim.upstream:
            self._charge(upstream)
            self._held[claim.upstream] -= 1
            claim.rivals_heard_s.pop(upstream, None)
            claim.duplicates.discard(upstream)
            self._report(f"{message.sensor!r} now comes from {upstream}, not {claim.upstream}.")
        claim.former_runs.append(claim.run)
        claim.upstream, claim.run = upstream, message.run

    def _charge(self, upstream: str) -> None:
        if self._held[upstream] >= MAX_NAMES:
            raise WireError(f"an upstream has at most {MAX_NAMES} sensors")
        self._held[upstream] += 1
