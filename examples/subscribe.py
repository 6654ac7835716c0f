import sys

import msgpack
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556")
socket.subscribe("pose/")
while pose := msgpack.unpackb(socket.recv_multipart()[1]):
    print(pose["frame"], pose["quality"], *pose["position_m"], flush=True)
