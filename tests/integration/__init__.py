"""Tests that need a service, the package indexes or root, or that take many seconds."""
