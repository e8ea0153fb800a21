"""Temporal-difference learning on a model: sampled in floats, or replayed exactly."""
