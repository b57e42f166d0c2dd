"""Listings: the files in which pip, conda and other tools describe an environment.

`reader.py` has the table of formats, and turns a text into a `Listing`. `contents.py` then says
what its entries mean, whichever format they came from.
"""
