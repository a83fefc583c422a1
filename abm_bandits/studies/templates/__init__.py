"""The pages of studies, sweeps and the reproduction."""
