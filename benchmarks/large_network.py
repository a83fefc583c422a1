"""Time reading, clustering and laying out an edge list of 100,000 units and 500,000 links.

Run `python benchmarks/large_network.py`. The target for reading and clustering is 30 s and 2 GB.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from abm_bandits.networks.read.imported import read_network


def write_edges(path: Path, units: int, links: int, local: float) -> None:
    """Distinct links in random order, a share `local` of them inside blocks of 2,500 units."""
    rng = np.random.default_rng(0)
    source = np.arange(2 * links) % units
    inside = np.minimum(source // 2500 * 2500 + rng.integers(2500, size=len(source)), units - 1)
    target = np.where(
        rng.random(len(source)) < local, inside, rng.integers(units, size=len(source))
    )
    pairs = pd.DataFrame(np.sort(np.column_stack((source, target)))[source != target])
    pairs = rng.permutation(units)[rng.permutation(pairs.drop_duplicates()[:links].to_numpy())]
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(path, index=False)


def peak_gigabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e9 if sys.platform == "darwin" else peak * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=100_000)
    parser.add_argument("--links", type=int, default=500_000)
    options = parser.parse_args()
    cases = [("blocks", 0.9, None), ("random", 0.0, None), ("random", 0.0, 500)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        for name, local, clusters in cases:
            write_edges(path, options.units, options.links, local)
            start = time.process_time()
            network = read_network(path, clusters=clusters)
            read = time.process_time()
            positions = network.positions
            print(
                f"{name}: {network}, {network.crossing_share:.0%} of links cross; "
                f"read and clustered in {read - start:.1f} s of CPU time, "
                f"{len(positions):,} units laid out in {time.process_time() - read:.1f} s"
            )
    print(f"peak memory of the process: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
