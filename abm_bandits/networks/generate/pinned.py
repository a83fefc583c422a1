"""The default networks, chosen for the figures that the thesis gives of its unpublished ones."""

CITY_SEED = 253
"""Its mean revenues are within 0.02 of Table 4.2's."""

GEOMETRIC_SEED = 274
"""The first with 188 linked units (Table 2.3) and a `c1` optimum within 0.01 of 1.488."""

# That network's spectral clusters, kept so that a new scikit-learn cannot move them.
GEOMETRIC_CLUSTERS = """
0 1 2 3 4 5 6 7 8 9 10 3 11 1 3 12 1 13 3 14 12 12 15 12 16 6 1 17 18 7 3 19 18 20 19 18 12 1 10 1
4 21 22 14 10 20 8 16 23 23 24 25 23 26 7 4 3 22 3 27 10 2 0 4 9 6 13 11 14 28 3 9 28 3 0 9 27 5 16
3 6 29 30 10 12 28 9 2 21 24 17 6 4 10 12 29 14 2 31 3 15 30 21 31 10 14 32 33 2 10 5 8 2 9 13 13
16 34 0 35 4 14 36 34 6 37 1 22 10 18 6 9 2 3 23 14 25 4 2 14 18 14 23 20 2 25 28 13 27 18 10 1 35
35 10 14 10 17 17 38 30 5 4 32 26 31 30 37 32 36 10 22 25 7 32 2 4 13 27 31 2 37 14 30 38 35 14 34
18 13 3 10 1 4 4 32 13 23 20 3 29 18 20 4 26 23 7 19 9 35 2 10 3 18 37 25 13 27 17 28 33 1 4 18 39
6 0 11 30 3 9 9 12 36 20 3 23 2 23 22 6 10 39 13 15 3 0 12 12 18
"""
