"""Tests that need no service, no network and no root, and are quick."""
