"""From a lock to an environment that commands can run in."""
