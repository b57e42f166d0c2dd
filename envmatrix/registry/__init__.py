"""The lab's registry of pins, runs and flags.

`base.Registry` is what a workflow sees. `rules.RegistryRules` implements it on a storage: a shared
folder (`folder.py`) or the server's database. `client.RegistryClient` implements it over HTTP.
"""
