"""From a stack to a lock: exact files with hashes. All network access is here."""
