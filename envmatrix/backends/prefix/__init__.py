"""A lock that has conda packages, as a conda prefix with its wheels on top."""
