"""The service's processes: which there are, what each is given, and in which order they start.

Workers and the recorder start first, so a radar never streams to a model that does not fit.
"""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from radar_stream.readings import Restart
from radar_stream.service.bus import Wiring
from radar_stream.service.child import Task
from radar_stream.service.driver import DriverTask
from radar_stream.service.health import Health
from radar_stream.service.plan import Plan, Radar
from radar_stream.service.playback import Playback, PlaybackTask
from radar_stream.service.post import Post
from radar_stream.service.taping import Taping
from radar_stream.service.worker import Assignment, WorkerTask

_LOADING_AT_ONCE = max((os.cpu_count() or 1) // 2, 1)


class Crew:
    def __init__(
        self,
        plan: Plan,
        health: Mapping[str, Health],
        taping: Taping | None,
        wiring: Wiring,
        supervisor: str,
        wanted_kinds: Callable[[str], set[str]],
    ) -> None:
        self._wanted_kinds = wanted_kinds
        self._plan, self._health, self._wiring = plan, health, wiring
        post: Callable[[str, Callable[[Post], Task]], Post] = partial(
            Post, wiring=wiring, supervisor=supervisor, replaces=plan.is_live
        )
        groups = defaultdict[str, list[Radar]](list)
        for radar in plan.radars:
            groups[radar.worker or radar.sensor.device].append(radar)
        self.workers: list[Post] = []
        self.worker_of: dict[str, Post] = {}
        for number, (name, radars) in enumerate(groups.items()):
            title = "model worker" if len(groups) == 1 else f"model worker for {name}"
            self.workers.append(post(title, partial(self._worker_task, radars, f"worker{number}")))
            self.worker_of |= {radar.sensor.name: self.workers[-1] for radar in radars}
        self.driver_of = {
            radar.sensor.name: post(
                f"driver of {radar.sensor.name}", partial(self._driver_task, radar)
            )
            for radar in plan.radars
        }
        self.recorder = post("recorder", partial(self._recorder_task, taping)) if taping else None
        self._unstarted = deque(self.driver_of.values())
        self.has_drivers = False

    def __iter__(self) -> Iterator[Post]:
        yield from self.driver_of.values()
        yield from self._first()

    @property
    def is_ready_for_drivers(self) -> bool:
        return all(post.inbox for post in self._first())

    def start(self) -> None:
        for post in self._first():
            post.start()

    def start_drivers(self) -> None:
        """Call it until all are. Loading many at once would starve the radars that stream."""
        self.has_drivers = True
        loading = sum(post.is_loading for post in self.driver_of.values())
        while self._unstarted and (loading < _LOADING_AT_ONCE or not self._plan.is_live):
            self._unstarted.popleft().start()
            loading += 1

    def close(self) -> None:
        for post in self:
            post.ask_to_stop()
        for post in self:
            post.close()

    def _first(self) -> list[Post]:
        return [*self.workers, *filter(None, [self.recorder])]

    def _worker_task(self, radars: list[Radar], socket_name: str, post: Post) -> WorkerTask:
        def assignment(radar: Radar) -> Assignment:
            health = self._health[radar.sensor.name]
            health.refusal = None
            restart = Restart(health.unused_epoch) if self.has_drivers else None
            return Assignment(
                radar.sensor, radar.settings, restart, self._wanted_kinds(radar.sensor.name)
            )

        settings = self._plan.settings
        return WorkerTask(
            [assignment(radar) for radar in radars],
            post.inbox or self._wiring.endpoint(socket_name),
            is_recorded=self.recorder is not None,
            hang_s=settings.hang_s,
            max_latency_s=settings.max_latency_s if self._plan.is_live else None,
        )

    def _driver_task(self, radar: Radar, post: Post) -> Task:
        name = radar.sensor.name
        worker = self.worker_of[name].inbox
        assert worker is not None
        if isinstance(radar.source, Playback):
            return PlaybackTask(name, radar.source, worker)
        return DriverTask(
            name,
            radar.source,
            radar.imu,
            worker,
            self.recorder.inbox if self.recorder else None,
            self._plan.settings.hang_s,
            generation=post.restarts,
            earlier=self._health[name].tally if post.restarts else None,
            is_alone=len(self._plan.radars) == 1,
        )

    def _recorder_task(self, taping: Taping, post: Post) -> Task:
        endpoint = post.inbox or self._wiring.endpoint("recorder")
        return taping.task(endpoint, is_first=not self.has_drivers)
