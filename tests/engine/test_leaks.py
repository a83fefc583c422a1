"""Compiled loops free what they allocate."""

import os
import subprocess
import sys

SCRIPT = """
import gc
from numba.core.runtime import rtsys
from abm_bandits import load_scenario
from abm_bandits.studies.execution.blocks import run_block

for name in ("hawker", "hawker-churn", "hawker-stock"):
    scenario, held = load_scenario(name, days=20, learners="ts-iid,sd-cm"), []
    for _ in range(2):
        run_block(scenario, range(3))
        gc.collect()
        counts = rtsys.get_allocation_stats()
        held.append(counts.mi_alloc - counts.mi_free)
    print(held[1] - held[0])
"""


def test_a_block_leaves_no_array_behind():
    environment = os.environ | {"NUMBA_NRT_STATS": "1"}
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert output.split() == ["0"] * 3
