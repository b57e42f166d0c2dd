"""The code that runs inside a stack.

It may import the standard library and the stack's framework, nothing else, and runs on Python 3.7.
`launch.py` starts it, and `server.py` answers the requests of `rounds/protocol.py`.

To add a built-in workload, put its name in `model/choices.py`, and then:
- for one of the standard benchmark, its sizes in `sizes.py`, and its layers in each `benchmark.py`;
- for an extended one, the same in each `extended.py`;
- for a whole model, its builder in `tensorflow/models.py`, or in `torch/models.py` too.
A released workload never changes, since pins hold evidence under its name.
"""
