"""Backends carry source and packets to the page runtime, and nothing else."""
