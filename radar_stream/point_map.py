"""The static points of a drive, gathered into voxels, and their PLY file."""

import numpy as np

from radar_stream import rotations
from radar_stream.messages import Points, Pose
from radar_stream.rig import Placement
from radar_stream.rotations import Array

FINEST_VOXEL_M = 0.05
MAX_VOXELS = 500_000
MIN_STATIC = 0.5

_MIN_BATCH_POINTS = 20_000
_VERTEX = np.dtype([("position_m", "<f4", 3), ("hits", "<u4")])
_HEADER = """ply
format binary_little_endian 1.0
comment radar-stream map: metres, voxels of {voxel_m:g} m
element vertex {count}
property float x
property float y
property float z
property uint hits
end_header
"""


class PointMap:
    """Holds each voxel's mean point. Past `max_voxels`, the voxels double in size."""

    def __init__(self, radar: Placement, epoch: int = 0, max_voxels: int = MAX_VOXELS) -> None:
        self.epoch = epoch
        self.voxel_m = FINEST_VOXEL_M
        self.hits = 0
        self._to_body = radar.rotation().T, np.array(radar.translation_m)
        self._max_voxels = max_voxels
        self._voxels: Array = np.empty((0, 4))  # The sums of x, y and z, and the number of hits.
        self._batch: list[Array] = []
        self._merged_hits = 0

    def add(self, pose: Pose, frame: Points) -> None:
        points_m = frame.points[frame.static > MIN_STATIC, :3]
        if pose.quality == "lost" or not len(points_m):
            return
        on_body_m = points_m @ self._to_body[0] + self._to_body[1]
        turn = rotations.from_quaternion(pose.orientation_xyzw)
        self._batch.append(on_body_m @ turn.T + pose.position_m)
        self.hits += len(points_m)
        # Batches grow with the map, so that sorting it costs each point about the same.
        if self.hits - self._merged_hits > max(_MIN_BATCH_POINTS, len(self._voxels) // 4):
            self._merge()

    def vertices(self) -> Array:
        """A row of x, y, z and hits for each voxel."""
        self._merge()
        hits = self._voxels[:, 3:]
        return np.hstack([self._voxels[:, :3] / hits, hits])

    def _merge(self) -> None:
        if not self._batch:
            return
        points_m = np.concatenate(self._batch)
        self._batch, self._merged_hits = [], self.hits
        sums = np.r_[self._voxels, np.c_[points_m, np.ones(len(points_m))]]
        self._voxels = _by_voxel(sums, self.voxel_m)
        while len(self._voxels) > self._max_voxels:
            self.voxel_m *= 2
            self._voxels = _by_voxel(self._voxels, self.voxel_m)


def to_ply(vertices: Array, voxel_m: float) -> bytes:
    records = np.empty(len(vertices), _VERTEX)
    records["position_m"], records["hits"] = vertices[:, :3], vertices[:, 3]
    return _HEADER.format(voxel_m=voxel_m, count=len(records)).encode() + records.tobytes()


def _by_voxel(sums: Array, voxel_m: float) -> Array:
    cells = np.floor(sums[:, :3] / sums[:, 3:] / voxel_m)
    order = np.lexsort(cells.T)
    is_first = np.r_[True, np.diff(cells[order], axis=0).any(axis=1)]
    return np.add.reduceat(sums[order], np.flatnonzero(is_first))
