"""What differs between two pins, locks or listings, for `diff` and for the registry alike."""
