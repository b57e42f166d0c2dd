"""The conda packages of a lock: from a listing, as the user changes them, and between two locks."""
