"""Runs a node with a strict stand-in for rclpy, whose topics are JSON lines on stdin and stdout.

    python fake_ros.py DEFINITIONS.json NODE.py PARAMETERS_AS_JSON

Messages follow the real definitions and, like rclpy's, take no unknown field and no wrong type.
It uses only the standard library, so that it runs on any Python that the node does.
"""

import json
import runpy
import sys
import types
from pathlib import Path

DEFINITIONS, PARAMETERS = json.loads(Path(sys.argv[1]).read_text()), json.loads(sys.argv[3])
BASES = {"float64": float, "string": str, "int32": int, "uint32": int}
RANGES = {"int32": range(-(2**31), 2**31), "uint32": range(2**32)}
NAME, BASE = 2, 1
CLASSES, subscriptions, state = {}, {}, {"ok": False}


def default(kind, detail):
    if kind in (NAME, BASE):
        return CLASSES[detail]() if kind == NAME else BASES[detail[0]]()
    return [default(*detail[0]) for _ in range(detail[1])]


def check(value, kind, detail):
    if kind in (NAME, BASE):
        assert type(value) is (CLASSES[detail] if kind == NAME else BASES[detail[0]]), value
        assert kind == NAME or value in RANGES.get(detail[0], [value])
        return
    assert detail[1] in (0, len(value))
    for item in value:
        check(item, *detail[0])


class Message:
    def __init__(self, **values):
        for name in {*self.definition, *values}:
            setattr(self, name, values[name] if name in values else default(*self.definition[name]))

    def __setattr__(self, name, value):
        assert name in self.definition, name
        check(value, *self.definition[name])
        super().__setattr__(name, value)


def filled(message, values):
    for name, value in values.items():
        nested = isinstance(value, dict)
        setattr(message, name, filled(getattr(message, name), value) if nested else value)
    return message


def emit(topic, content):
    print(json.dumps([topic, content], default=vars), flush=True)


class Node:
    def __init__(self, node_name):
        assert state["ok"]
        assert node_name.isidentifier()

    def declare_parameter(self, name, value):
        given = PARAMETERS.pop(name, value)
        assert type(given) is type(value)
        return types.SimpleNamespace(value=given)

    def create_publisher(self, msg_type, topic, qos_profile):
        def publish(message):
            assert type(message) is msg_type
            emit(topic, message)

        return types.SimpleNamespace(publish=publish)

    def create_subscription(self, msg_type, topic, callback, qos_profile):
        subscriptions[topic] = lambda values: callback(filled(msg_type(), values))

    def get_logger(self):
        def warning(message, *, throttle_duration_sec=None, once=False):
            emit("/rosout", message)

        return types.SimpleNamespace(warning=warning)

    def destroy_node(self):
        emit("destroyed", None)


class ExternalShutdownException(Exception):  # noqa: N818
    pass


def spin(node):
    assert not PARAMETERS, "never declared"
    for line in sys.stdin:
        topic, values = json.loads(line)
        subscriptions[topic](values)
    state["ok"] = False
    raise ExternalShutdownException


def provide(name, **members):
    sys.modules.setdefault(name.partition(".")[0], types.ModuleType(name.partition(".")[0]))
    vars(sys.modules.setdefault(name, types.ModuleType(name))).update(members)


for full_name, fields in DEFINITIONS.items():
    package, _, short_name = full_name.split("/")
    CLASSES[full_name] = type(short_name, (Message,), {"definition": dict(fields)})
    provide(f"{package}.msg", **{short_name: CLASSES[full_name]})
provide("rclpy", init=lambda: state.update(ok=True), ok=lambda: state["ok"], spin=spin)
provide("rclpy", try_shutdown=lambda: state.update(ok=False))
provide("rclpy.node", Node=Node)
provide("rclpy.executors", ExternalShutdownException=ExternalShutdownException)
provide("rclpy.qos", QoSProfile=lambda *, depth, reliability: None)
provide("rclpy.qos", ReliabilityPolicy=types.SimpleNamespace(BEST_EFFORT=2))
sys.modules.update(dict.fromkeys(("radar_stream", "radar_drivers", "numpy", "msgspec")))
runpy.run_path(sys.argv[2], run_name="__main__")
