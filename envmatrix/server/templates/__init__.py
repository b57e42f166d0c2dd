"""Jinja templates for the registry's pages."""
