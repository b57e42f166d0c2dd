"""One conda job. It has a process of its own, since it needs some 200 MB.

It reads a `Job` and a `ChannelAccess` from stdin as a JSON pair, and prints the answer as JSON.
Only `messages` may be imported from outside, as the other modules import rattler.
"""
