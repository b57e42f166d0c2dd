"""Trying envmatrix itself on this host, for a report to send back."""
