"""A lock as an ordinary virtualenv in the user's folder. It shares nothing with the cache.

The user may keep files of their own in that folder, and a sync may be killed at any moment. So a
sync has two halves. `staging` builds what is to change in a folder apart, and leaves the
environment alone. `switch` then moves that into place by a written plan, with no network, so any
later sync can finish it. `ownership` tells which files the plan may remove, and `missing`
which packages are to be staged. A lock with conda packages is staged by `prefix`.
"""

from envmatrix.backends.standalone.marker import check_is_ours, holds, read_marker
from envmatrix.backends.standalone.switch import is_unfinished
from envmatrix.backends.standalone.update import recover, sync

__all__ = ["check_is_ours", "holds", "is_unfinished", "read_marker", "recover", "sync"]
