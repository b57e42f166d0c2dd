"""Environments as images: their layers, and the engines that build and run them."""
