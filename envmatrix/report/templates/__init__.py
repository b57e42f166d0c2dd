"""Jinja templates for reports."""
