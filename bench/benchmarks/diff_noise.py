"""false alarms of diff between real runs of one program"""

import itertools
import json
import random
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.measure import output
from bench.profilers import REPOSITORY, WORKLOADS, Tools
from bench.table import Row

RUNS = 10
SPLITS = 45


def raises_alarm(tools: Tools, old: Path, new: Path) -> bool:
    command = [str(word) for word in (tools.wisprof.program, "diff", "--json", old, new)]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return bool(result["weight_significant"]) or any(
        row["significant"] or row["weight_significant"] for row in result["rows"]
    )


def as_folder(folder: Path, runs: Sequence[Path]) -> Path:
    folder.mkdir()
    for recording in runs:
        (folder / recording.name).symlink_to(recording)
    return folder


def run(tools: Tools) -> Iterator[Row]:
    raytracer = tools.folder / "raytracer"
    output(["gcc", "-O2", "-g", "-o", raytracer, REPOSITORY / "examples/raytracer.c", "-lm"])
    workloads: dict[str, list[Path | str]] = {
        "raytracer": [raytracer],
        "python3": ["/usr/bin/python3", WORKLOADS / "mixed.py"],
    }
    chance = random.Random(1)
    for name, workload in workloads.items():
        runs = [tools.folder / f"{name}-{number}.wisp" for number in range(RUNS)]
        for recording in runs:
            output([tools.wisprof.program, "record", "-q", "-o", recording, "--", *workload])
        pairs = [raises_alarm(tools, old, new) for old, new in itertools.combinations(runs, 2)]
        splits = []
        for split in range(SPLITS):
            chance.shuffle(runs)
            old = as_folder(tools.folder / f"{name}-old-{split}", runs[: RUNS // 2])
            splits.append(raises_alarm(tools, old, as_folder(tools.folder / f"{name}-new-{split}", runs[RUNS // 2 :])))
        for kind, alarms in (("single runs", pairs), (f"folders of {RUNS // 2}", splits)):
            yield Row(f"{name}, {kind}", 100 * sum(alarms) / len(alarms), None, "%", at_most=5, is_cost=False)
