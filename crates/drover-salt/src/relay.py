"""Salt's own Python runs this, to put each line of JSON on the master's event bus."""

import json
import sys

import salt.utils.event

with salt.utils.event.get_event("master", sys.argv[1], listen=False) as bus:
    for line in sys.stdin:
        event = json.loads(line)
        if not bus.fire_event(event["data"], event["tag"]):
            sys.exit(1)
