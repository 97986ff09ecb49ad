"""Runs a graph in one process, on this machine's Ray, or on a cluster."""
