"""Joins many services at one endpoint. See docs/fleet.md.

Each upstream has a socket and a share of the proxy's time to itself, so that none can harm the
others. What an upstream sends beyond its share waits, and is then lost, in its own queue.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import zmq

from radar_drivers.errors import InputError
from radar_stream.link import DEAD_AFTER_S, Link, Target, admit
from radar_stream.messages import Message, Observer, Status, WireError, topic
from radar_stream.service.endpoints import needs_lookup
from radar_stream.service.metrics import Sample
from radar_stream.service.names import Names
from radar_stream.service.publisher import Publisher, open_publisher
from radar_stream.service.stopping import POLL_S, Stop
from radar_stream.settings import AccessSettings

MAX_UPSTREAMS = 200
MAX_MESSAGES_PER_S = 5000
MAX_BYTES_PER_S = 64 << 20
MAX_SHARE_OF_TIME = 0.5
"""These three are of one upstream."""

_BURST_S = 0.05
_TURN_MESSAGES = 16
_QUEUE_MESSAGES = 16
_MAX_SUBSCRIPTIONS_OF_A_KIND = 64
_CHANGES_PER_S = 500
_OPEN_FILES = 4096


@dataclass
class Upstream:
    link: Link
    heard_s: float
    is_up: bool | None = None
    """None until it has been heard, or has had time to be."""
    problem: str | None = None
    """The last that was reported."""
    forwarded: int = 0
    invalid: int = 0
    duplicated: int = 0
    paid_until_s: float = 0.0
    """When it will have earned what it has used so far."""

    @property
    def endpoint(self) -> str:
        return self.link.target.endpoint

    @property
    def rejected(self) -> int:
        return self.invalid + self.link.breaks

    def rest_s(self) -> float:
        return self.paid_until_s - _BURST_S - time.monotonic()

    def charge(self, size_bytes: int, work_s: float) -> None:
        cost_s = max(
            1 / MAX_MESSAGES_PER_S, size_bytes / MAX_BYTES_PER_S, work_s / MAX_SHARE_OF_TIME
        )
        self.paid_until_s = max(self.paid_until_s, time.monotonic()) + cost_s


class Proxy:
    def __init__(
        self, links: Sequence[Link], publisher: Publisher, report: Callable[[str], None]
    ) -> None:
        self.upstreams = [Upstream(link, time.monotonic()) for link in links]
        self.publisher = publisher
        self._duplicates: list[tuple[str, str]] = []
        self._names = Names(report)
        self._report = report
        self._review_due_s = self._ask_due_s = 0.0
        self._asked: set[bytes] = set()
        self._must_ask = False

    def run(self, stop: Stop, *observers: Observer) -> None:
        """The observers see every message that is forwarded."""
        while not stop.requested:
            self.step(*observers)

    def step(self, *observers: Observer) -> None:
        ready = self._wait()
        if self.publisher.socket in ready:
            self.publisher.read_subscription()
            self._must_ask = True
        if self._must_ask and time.monotonic() >= self._ask_due_s:
            self._ask_upstream()
        for upstream in self.upstreams:
            if upstream.link.socket in ready:
                self._give_turn(upstream, observers)
        if time.monotonic() >= self._review_due_s:
            self._review()

    def samples(self) -> Iterator[Sample]:
        """The proxy's own metrics. Other threads may call it."""
        for upstream in self.upstreams:
            labels = {"upstream": upstream.endpoint}
            yield Sample("proxy_upstream_up", labels, bool(upstream.is_up))
            yield Sample("proxy_forwarded_messages_total", labels, upstream.forwarded)
            yield Sample("proxy_rejected_messages_total", labels, upstream.rejected)
            yield Sample("proxy_duplicate_messages_total", labels, upstream.duplicated)
        for sensor, rival in self._duplicates:
            yield Sample("proxy_duplicate_name", {"sensor": sensor, "upstream": rival}, 1)
        yield Sample("proxy_subscribers", {}, len(self.publisher.peers))
        yield Sample("proxy_rejected_subscribers_total", {}, self.publisher.rejected)
        yield Sample("proxy_stalled_subscribers_total", {}, self.publisher.peers.stalled)

    def _wait(self) -> set[object]:
        wait_s, sockets = POLL_S, [self.publisher.socket]
        for upstream in self.upstreams:
            if (rest_s := upstream.rest_s()) > 0:
                wait_s = min(wait_s, rest_s)
            else:
                sockets.append(upstream.link.socket)
        ready = zmq.zmq_poll([(each, zmq.POLLIN) for each in sockets], int(wait_s * 1000) + 1)
        return {socket for socket, _ in ready}

    def _ask_upstream(self) -> None:
        """Whatever subscribers do, the proxy stays within what a service allows a subscriber."""
        wanted = _condensed(self.publisher.prefixes) | {topic(Status.kind)}
        pause_s = max(len(wanted ^ self._asked) / _CHANGES_PER_S, POLL_S)
        self._asked, self._must_ask, self._ask_due_s = wanted, False, time.monotonic() + pause_s
        for upstream in self.upstreams:
            upstream.link.want(wanted)

    def _give_turn(self, upstream: Upstream, observers: Sequence[Observer]) -> None:
        for _ in range(_TURN_MESSAGES):
            began_s = time.thread_time()
            if upstream.rest_s() > 0 or (parts := upstream.link.read()) is None:
                return
            if message := self._vet(upstream, parts):
                self.publisher.send(parts)
                upstream.forwarded += 1
                for observe in observers:
                    observe(message)
            upstream.charge(sum(map(len, parts)), time.thread_time() - began_s)

    def _vet(self, upstream: Upstream, parts: list[bytes]) -> Message | None:
        try:
            message = admit(parts)
            upstream.heard_s = time.monotonic()
            self._note_state(upstream, is_up=True)
            if self._names.admits(upstream.endpoint, message, upstream.heard_s):
                return message
            upstream.duplicated += 1
        except WireError as error:
            if not upstream.invalid:
                self._report(f"Skipping invalid messages from {upstream.endpoint}: {error!s:.200}")
            upstream.invalid += 1
        return None

    def _review(self) -> None:
        now_s = time.monotonic()
        self._review_due_s = now_s + 2 * POLL_S
        for upstream in self.upstreams:
            upstream.link.mend()
            if now_s - upstream.heard_s >= DEAD_AFTER_S:
                self._note_state(upstream, is_up=False)
        self.publisher.peers.review()
        self._names.forget_the_silent(now_s)
        self._duplicates = self._names.duplicates()

    def _note_state(self, upstream: Upstream, *, is_up: bool) -> None:
        problem = None if is_up else upstream.link.problem or upstream.problem
        if (upstream.is_up, upstream.problem) != (is_up, problem):
            upstream.is_up, upstream.problem = is_up, problem
            cause = f": {problem}" if problem else ""
            self._report(f"{upstream.endpoint} is {'up' if is_up else f'silent{cause}'}.")


@contextmanager
def open_proxy(
    upstreams: Sequence[str], endpoint: str, access: AccessSettings, report: Callable[[str], None]
) -> Iterator[Proxy]:
    """An upstream is an endpoint or, with encryption, `tcp://HOST:PORT=SERVER_KEY_FILE`."""
    targets = _targets(upstreams, access)
    _allow_open_files()
    with ExitStack() as cleanup:
        publisher = cleanup.enter_context(open_publisher(endpoint, _outward(access, targets)))
        if any(target.endpoint == publisher.endpoint for target in targets):
            raise InputError(f"{endpoint} is an upstream: choose another endpoint with --publish")
        shared = cleanup.enter_context(zmq.Context())
        links = []
        for target in targets:
            # Looking up a name blocks a context's I/O thread, and so every socket in it.
            is_named = needs_lookup(target.endpoint)
            context = cleanup.enter_context(zmq.Context()) if is_named else shared
            link = Link(
                target, [topic(Status.kind)], queue_messages=_QUEUE_MESSAGES, context=context
            )
            links.append(cleanup.enter_context(closing(link)))
        yield Proxy(links, publisher, report)


def _targets(upstreams: Sequence[str], access: AccessSettings) -> list[Target]:
    if not 0 < len(upstreams) <= MAX_UPSTREAMS:
        raise InputError(f"a proxy joins 1 to {MAX_UPSTREAMS} services: give their endpoints")
    targets: dict[str, Target] = {}
    for text in upstreams:
        endpoint, _, file = text.partition("=") if text.startswith("tcp://") else (text, "", "")
        keys = (access.key, Path(file).expanduser()) if file else (None, None)
        target = Target.checked(endpoint, *keys, insecure=access.insecure)
        if targets.setdefault(target.endpoint, target) is not target:
            raise InputError(f"{endpoint} is given twice: leave one out")
    return list(targets.values())


def _condensed(prefixes: Iterable[bytes]) -> set[bytes]:
    """Where many sensors are wanted of one kind, the whole kind in their place."""
    kinds = defaultdict[bytes, list[bytes]](list)
    for prefix in prefixes:
        kinds[b"".join(prefix.partition(b"/")[:2])].append(prefix)
    return {
        prefix
        for kind, named in kinds.items()
        for prefix in (named if len(named) <= _MAX_SUBSCRIPTIONS_OF_A_KIND else [kind])
    }


def _allow_open_files() -> None:
    """An upstream takes up to ten descriptors, and the usual soft limit is 1,024 or less."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _outward(access: AccessSettings, targets: Sequence[Target]) -> AccessSettings:
    """The key and `insecure` may be meant for the upstreams alone."""
    if access.allow:
        return replace(access, insecure=False)
    return replace(access, key=None) if any(target.own_keys for target in targets) else access
