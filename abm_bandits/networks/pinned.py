"""The default networks, chosen for the figures that the thesis gives of its unpublished ones."""

CITY_SEED = 253
"""Its mean revenues are within 0.02 of Table 4.2's."""

GEOMETRIC_SEED = 74
"""The first with 188 linked units (Table 2.3) and a `c1` optimum within 0.01 of 1.488."""

# That network's spectral clusters, kept so that a new scikit-learn cannot move them.
GEOMETRIC_CLUSTERS = """
0 1 2 3 4 4 5 6 7 4 8 9 10 7 11 12 13 14 6 15 16 8 11 7 17 18 19 20 0 20 21 1 15 22 23 4 23 12 24 7
3 5 18 10 25 12 26 27 23 28 29 30 31 29 22 30 3 31 4 2 32 1 33 17 25 33 34 35 24 11 31 34 5 2 14 32
23 36 4 14 0 28 30 19 21 35 32 15 12 17 2 34 0 37 0 38 37 2 38 35 6 14 1 14 21 32 24 15 25 18 38 23
16 22 39 37 35 26 0 33 20 38 38 5 39 16 16 8 30 21 31 5 30 9 1 7 14 2 27 1 24 5 17 35 9 39 37 35 15
22 10 32 17 15 28 13 3 19 23 29 31 26 34 37 37 19 31 22 35 37 12 12 19 7 25 16 8 24 29 35 15 11 34
28 15 11 14 20 0 16 36 6 6 19 36 27 34 35 8 16 36 11 27 8 9 21 13 20 1 10 8 21 39 14 31 20 24 13 20
10 1 18 23 27 9 27 39 22 22 17 18 22 36 29 28 13 4 27 16 24 9 18 30 33 25 38 24 26 32 3
"""
