"""The command that sets up the system service."""

import sys
from pathlib import Path

from radar_drivers.errors import InputError
from radar_stream.cli.commands.common import command
from radar_stream.settings import DEFAULT_NAME, DeviceName

_DONE = {"create": "Created", "update": "Updated", "keep": "Kept"}


@command("install-service --name front --device awr1843")
def install_service(
    *,
    name: str = DEFAULT_NAME,
    device: DeviceName | None = None,
    gpu: bool = False,
    dry_run: bool = False,
    root: Path | None = None,
    executable: str | None = None,
) -> None:
    """Write the systemd unit, its user and the udev rules into /etc, and say what to run next.

    Parameters
    ----------
    name
        The service is radar-stream@NAME, and its settings are /etc/radar-stream/NAME.toml.
    device
        Also write first settings for this kind of board, unless there are some.
    gpu
        Let the services use an NVIDIA GPU.
    dry_run
        Say what would be written, and write nothing.
    root
        Write into the etc under this folder, as for a system image.
    executable
        With --root: where radar-stream is on that system. By default where this one is.
    """
    if root is None and sys.platform != "linux":
        raise InputError("the service needs Linux with systemd")
    if root is None and executable is not None:
        raise InputError("--executable goes with --root: here, run the copy that is to serve")
    from radar_stream.cli.output import say
    from radar_stream.deployment import files
    from radar_stream.deployment.program import checked_name, own_program

    program = own_program() if executable is None else checked_name(executable)
    root = root or Path("/")
    for change in files.plan_changes(root, program, name, device, gpu=gpu):
        if not dry_run:
            files.apply(change)
        say(f"{f'Would {change.action}' if dry_run else _DONE[change.action]} {change.path}")
    if not (device or (root / files.settings_path(name)).exists()):
        say(f"Write {root / files.settings_path(name)}, or give --device for a first one.")
    say("Then, on that system:" if root != Path("/") else "Then:")
    for line in files.next_commands(program, name, device):
        say(f"  {line}")
