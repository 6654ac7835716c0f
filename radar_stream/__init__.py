"""Real-time inference for mmWave radar.

for pose in radar_stream.open("drive.dat").poses():
    print(pose.position_m)
"""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radar_stream.replay import Replay


def open(path: str | os.PathLike[str], *, name: str | None = None, **options: Any) -> "Replay":
    """Open any capture. The options are those of `radar-stream replay`, as keywords."""
    from radar_stream.replay import open_replay  # Here, as every command imports this package.

    return open_replay(path, name, options)
