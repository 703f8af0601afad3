"""Simulated values, compiled kernels and the statistics of their runs."""

from cutline.simulation.experiments import simulate
from cutline.simulation.outcome import Simulation

__all__ = ["Simulation", "simulate"]
