"""Simulated values, compiled kernels and the statistics of their runs."""

from cutline.simulation.experiments import Simulation, simulate

__all__ = ["Simulation", "simulate"]
