"""Listings: the files in which pip, conda and other tools describe an environment."""
