"""The code that runs inside a stack.

It may import the standard library and the stack's framework, nothing else, and runs on Python 3.7.
"""
