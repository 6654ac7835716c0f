"""One job in the service, kept filled: a child that dies or hangs is replaced by a new one."""

import logging
import time
from collections.abc import Callable

from radar_drivers.errors import InputError, RadarError
from radar_stream.service.bus import Wiring
from radar_stream.service.child import Child, Task
from radar_stream.service.items import Beat, Failed, FromChild, Ready

log = logging.getLogger(__name__)

FROZEN_AFTER_NS = 750_000_000
"""Without a beat."""

_START_NS = 120_000_000_000
"""Until the first beat. CUDA, or a cold SD card, can take most of it."""
_SHORT_LIFE_NS = 2_000_000_000
_FREE_RESTARTS = 3
_LONGEST_WAIT_S = 5


class Post:
    """Times are on the monotonic clock. Without `replaces`, any failure is raised."""

    def __init__(
        self,
        title: str,
        make_task: Callable[["Post"], Task],
        wiring: Wiring,
        supervisor: str,
        *,
        replaces: bool,
    ) -> None:
        self.title = title
        self.name = ""
        """That of its present child."""
        self.restarts = 0
        self.inbox: str | None = None
        """Known once a child has been ready. Those that follow listen at the same place."""
        self.problem: str | None = None
        """Why it was vacated, until a new child is at work."""
        self.child: Child | None = None
        self._make_task = make_task
        self._address = (wiring, supervisor)
        self._replaces = replaces
        self._dying: list[Child] = []
        self._short_lives = self._due_ns = self._started_ns = self._excused_ns = 0
        self._has_beaten = False

    @property
    def is_working(self) -> bool:
        return self.child is not None and self._has_beaten

    @property
    def is_loading(self) -> bool:
        is_young = time.monotonic_ns() - self._started_ns < _SHORT_LIFE_NS
        return self.child is not None and is_young and not self._has_beaten

    def start(self) -> None:
        self.name = f"{self.title} {self.restarts}"
        self.child = Child(self._make_task(self), self.title, self.name, *self._address)
        self._started_ns, self._has_beaten = time.monotonic_ns(), False
        self._due_ns = self._started_ns + _START_NS

    def hear(self, item: FromChild, now_ns: int) -> None:
        if self.child is None:
            return
        match item:
            case Ready():
                self.inbox = item.inbox
            case Beat():
                self._due_ns = min(item.due_ns, now_ns + FROZEN_AFTER_NS)
                self._has_beaten, self.problem = True, None
            case Failed():
                self._fail(item, now_ns)

    def excuse(self, now_ns: int) -> None:
        """The supervisor itself was held up, so silence proves nothing."""
        self._excused_ns = now_ns + FROZEN_AFTER_NS

    def tend(self, now_ns: int) -> None:
        self._dying = [child for child in self._dying if child.exit_status is None]
        if self.child is None:
            if self.problem and now_ns >= self._due_ns:
                self._restart(now_ns)
        elif (status := self.child.exit_status) is not None:
            self._vacate(f"the {self.title} ended unexpectedly, with status {status}", now_ns)
        elif self._replaces and now_ns > max(self._due_ns, self._excused_ns):
            self._vacate(f"the {self.title} hung", now_ns)

    def ask_to_stop(self) -> None:
        if self.child:
            self.child.ask_to_stop()

    def close(self) -> None:
        for child in (*self._dying, *filter(None, [self.child])):
            child.close()

    def _fail(self, failure: Failed, now_ns: int) -> None:
        """What the first child refuses is the user's to mend. Later ones are tried again."""
        is_at_start = self.restarts == 0 and (failure.is_foreseen or not self._has_beaten)
        if is_at_start or not self._replaces:
            error = (InputError if failure.bad_input else RadarError)(failure.message)
            error.add_note(failure.traceback)
            raise error
        if not failure.is_foreseen:
            log.error("%s", failure.traceback.rstrip())
        self._vacate(failure.message, now_ns, quietly=True)

    def _vacate(self, problem: str, now_ns: int, *, quietly: bool = False) -> None:
        if not self._replaces:
            raise RadarError(problem)
        assert self.child is not None
        self.child.kill(show_stack=not quietly)
        self._dying.append(self.child)
        self.child, self.problem = None, problem
        was_short = not self._has_beaten or now_ns - self._started_ns < _SHORT_LIFE_NS
        self._short_lives = self._short_lives + 1 if was_short else 0
        wait_s = min(max(self._short_lives - _FREE_RESTARTS, 0), _LONGEST_WAIT_S)
        self._due_ns = now_ns + wait_s * 1_000_000_000
        log.warning("Starting a process again, as %s.", problem.rstrip("."))
        self.tend(now_ns)

    def _restart(self, now_ns: int) -> None:
        folder = self._address[0].folder
        if folder and not any(folder.glob("*")):
            raise RadarError(f"the service's sockets in {folder} were deleted: start it again")
        self.restarts += 1
        try:
            self.start()
        except OSError as error:  # Out of memory or of processes, which may pass.
            self.problem = f"cannot start the {self.title}: {error.strerror}"
            self._due_ns = now_ns + _LONGEST_WAIT_S * 1_000_000_000
