import sys

from radar_stream.client import Subscriber
from radar_stream.messages import Gesture
from radar_stream.settings import DEFAULT_ENDPOINT

# Gestures over a second old are dropped. Gaps and a silent service are reported on standard error.
with Subscriber(Gesture, endpoint=sys.argv[1] if len(sys.argv) > 1 else DEFAULT_ENDPOINT) as events:
    for event in events:
        print(event.gesture, f"{event.confidence:.2f}", flush=True)
