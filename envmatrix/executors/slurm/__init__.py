"""Rounds on a Slurm cluster.

A queue wait can take hours, and a search decides on each round only after the last. So a job is
not given rounds: it runs an agent, which takes them from a folder in the shared home for as long
as there are any.
"""
