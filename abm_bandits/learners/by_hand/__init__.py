"""A learner outside a simulation: making, driving and saving it."""
