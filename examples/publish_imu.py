"""Stands in for an IMU at rest, for `radar-stream run --imu tcp://127.0.0.1:5557`."""

import sys
import time

import msgpack
import zmq

socket = zmq.Context().socket(zmq.PUB)
socket.bind(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5557")
while True:
    sample = {
        "stamp_ns": time.time_ns(),
        "acceleration_mps2": [0.0, 0.0, 9.81],
        "angular_velocity_radps": [0.0, 0.0, 0.0],
    }
    socket.send_multipart([b"imu/body/", msgpack.packb(sample)])
    time.sleep(0.005)
