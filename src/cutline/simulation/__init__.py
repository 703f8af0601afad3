"""Simulated values, compiled kernels and the statistics of their runs."""

from cutline.simulation.experiments import simulate
from cutline.simulation.league import League
from cutline.simulation.outcome import Simulation

__all__ = ["League", "Simulation", "simulate"]
