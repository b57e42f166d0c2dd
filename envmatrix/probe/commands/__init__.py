"""A user's command as a workload, seen from outside: its wall time, its output and its memory.

`running.py` starts it and decides when it has told enough. `output.py` cuts what it prints into
lines, and a reader of `readers.py` finds the steps or the numbers in those.
"""
