"""The commands that reach across machines."""

from contextlib import ExitStack
from pathlib import Path

from radar_stream.cli.commands.common import DEFAULT_ACCESS, Access, command
from radar_stream.service.stopping import stop_on_signals
from radar_stream.settings import DEFAULT_ENDPOINT


@command("keygen keys/robot1")
def keygen(name: Path, /) -> None:
    """Make a pair of keys, with which a service, a proxy or a client encrypts its messages.

    Parameters
    ----------
    name
        The keys go to NAME.key, which is public, and NAME.key_secret. Neither is ever replaced.
    """
    from radar_stream.cli.output import say
    from radar_stream.keys import make_keys

    public, secret = make_keys(name)
    say(f"Secret key: {secret} (for --key; keep it on this machine)")
    say(f"Public key: {public} (for the other side)")


@command("proxy tcp://robot1:5556=robot1.key --key hub.key_secret")
def proxy(
    *upstreams: str,
    publish: str = DEFAULT_ENDPOINT,
    metrics: int | None = None,
    access: Access = DEFAULT_ACCESS,
) -> None:
    """Join many services at one endpoint.

    Parameters
    ----------
    upstreams
        Where the services publish. After each that is encrypted, put = and its public key file.
    publish
        The endpoint for subscribers.
    metrics
        Serve Prometheus metrics on this port of 127.0.0.1.
    """
    stop = stop_on_signals()
    from radar_stream.cli.output import say
    from radar_stream.cli.stream import warn
    from radar_stream.outlets import output_that_never_waits
    from radar_stream.service.metrics import serve_metrics
    from radar_stream.service.proxy import open_proxy

    with output_that_never_waits(), ExitStack() as cleanup:
        joined = cleanup.enter_context(open_proxy(upstreams, publish, access, warn))
        observers = []
        if metrics is not None:
            observers.append(cleanup.enter_context(serve_metrics(metrics, joined.samples)))
        say(f"Publishing on {joined.publisher.endpoint}")
        joined.run(stop, *observers)
