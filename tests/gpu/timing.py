"""Time the CRF beside pytorch-crf, and write the speeds as JSON:  python -m tests.gpu.timing DEVICE FILE

The jobs are those of `benchmarks/crf.py`. Here the sides share one process, which spares a minute of imports.
"""

import json
import sys
import time
from pathlib import Path

from benchmarks import crf
from benchmarks.turns import Setting


def speed(turn):
    start = time.perf_counter()
    done = turn()
    return round(done.work / (done.seconds or time.perf_counter() - start), 3)


def main(device, path):
    records = []
    for comparison in crf.comparisons(Setting(path.parent, path.parent, sys.executable, 1, device)):
        turns = {name: side.start() for name, side in comparison.sides.items()}
        rounds = [{name: speed(turn) for name, turn in turns.items()} for _ in range(comparison.rounds)]
        speeds = {name: [each[name] for each in rounds] for name in turns}
        records.append({"job": comparison.job, "unit": comparison.unit, "speeds": speeds})
    path.write_text(json.dumps(records), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
