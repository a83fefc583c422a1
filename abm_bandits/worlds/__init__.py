"""The Mesa models, each the engine's view of one learner in one run, and their settings."""
