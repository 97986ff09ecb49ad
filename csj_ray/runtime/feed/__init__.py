"""Brings CPU workers' results to a training worker, with Ray Data."""
