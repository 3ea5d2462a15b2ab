"""How `sfxeval physics` scales over cores, from start to finish, with neither CLAP nor the controls.

    python benchmarks/physics_cores.py [CORES]

The input is 2,240 files of the synthetic benchmark's true sound. Wall-clock times need an idle machine, so the CPU
time is shown too.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sfxeval.datasets import strikes

SEEDS = 80


def cpu_s():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    strikes.render(folder, seed=0)
    (folder / "cases.json").write_text(json.dumps(strikes.metadata(seed=0)))
    for sound in list(folder.glob("*.wav")):
        for seed in range(SEEDS):
            (folder / f"{sound.stem}_seed{seed}.wav").symlink_to(sound)

    walls_s = []
    for jobs in (1, int(sys.argv[1]) if sys.argv[1:] else os.cpu_count()):
        options = ["--seeds", SEEDS, "--clap", "constant:0.6", "--no-controls", "--jobs", jobs, "--out", f"out{jobs}"]
        start_s, start_cpu_s = time.perf_counter(), cpu_s()
        command = [sys.executable, "-m", "sfxeval", "physics", "cases.json", ".", *map(str, options)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        walls_s.append(time.perf_counter() - start_s)
        print(f"--jobs {jobs}: {walls_s[-1]:.1f} s, {cpu_s() - start_cpu_s:.1f} s of CPU")
    print(f"{walls_s[0] / walls_s[1]:.2f} times faster")
