"""`python -m contestants MODULE.FUNCTION [NUMBER...]`: takes a turn for each line that it reads."""

import importlib
import json
import resource
import sys
import time

module, function = sys.argv[1].split(".")
prepare = getattr(importlib.import_module(f"contestants.{module}"), function)
timer = prepare(*map(int, sys.argv[2:]))
for _ in sys.stdin:
    began = time.perf_counter()
    seconds = timer()
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(json.dumps([seconds, peak_gb, time.perf_counter() - began]), flush=True)
