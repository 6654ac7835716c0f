"""The whole service on emulated boards, scored against the simulator's truth."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from radar_drivers.errors import RadarError
from radar_stream.devices import Rehearsal, Scorecard, load_device
from radar_stream.messages import Message, Observer
from radar_stream.readings import Sensor
from radar_stream.service.endpoints import ANY_LOOPBACK_PORT, EndpointInUseError
from radar_stream.service.plan import Plan, Radar
from radar_stream.service.publisher import Publisher, open_publisher
from radar_stream.service.stopping import Stop
from radar_stream.service.supervisor import serve
from radar_stream.settings import DEFAULT_ENDPOINT, BoardSettings, DeviceName, EstimatorSettings


@contextmanager
def open_demo_publisher(endpoint: str | None) -> Iterator[Publisher]:
    """Given no endpoint, use the default or, if that is taken, any free port."""
    with ExitStack() as stack:
        try:
            publisher = stack.enter_context(open_publisher(endpoint or DEFAULT_ENDPOINT))
        except EndpointInUseError:
            if endpoint:
                raise
            publisher = stack.enter_context(open_publisher(ANY_LOOPBACK_PORT))
        yield publisher


def run_demo(
    rehearsals: Mapping[DeviceName, Rehearsal],
    settings: EstimatorSettings,
    publisher: Publisher,
    stop: Stop,
    observe: Observer,
) -> list[Scorecard]:
    """Serve the boards as `run` would, each under its device's name."""
    by_sensor = {str(device): rehearsal for device, rehearsal in rehearsals.items()}

    def collect(message: Message) -> None:
        observe(message)
        by_sensor[message.sensor].note(message)
        if all(rehearsal.finished for rehearsal in rehearsals.values()):
            stop.request()

    settings = replace(settings, rotate=settings.rotate or 0)  # Whatever `orient` has saved.
    with ExitStack() as stack:
        radars = []
        for device, rehearsal in rehearsals.items():
            ports = stack.enter_context(rehearsal.board).ports
            board = BoardSettings(port=ports["port"], data_port=ports.get("data-port"))
            source = load_device(device).board(board, settings)
            sensor = Sensor(device, device, "simulated", chirps=source.chirps)
            radars.append(Radar(sensor, source, settings))
        serve(Plan(radars), publisher, stop, collect)
    if cards := [card for rehearsal in rehearsals.values() if (card := rehearsal.scorecard())]:
        return cards
    raise RadarError("interrupted")
