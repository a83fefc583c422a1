"""What every other package uses: errors, limits, random streams, arrays and users' code."""
