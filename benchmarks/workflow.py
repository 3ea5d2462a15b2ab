"""The whole workflow's time and memory.

    python benchmarks/workflow.py study STUDY.yaml   # one run from nothing, in a temporary output folder
    python benchmarks/workflow.py dry-run            # planning, at the paper's size and at ten times that
    python benchmarks/workflow.py growth [--references 40] [--embedder texture] [--weights PATH]

`growth` scores `jitter` on so many references and on ten times as many. The baseline is the smaller study, run
before and after the larger one, since a machine's speed drifts.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import yaml


def timed(*arguments: object) -> tuple[float, float]:
    """Wall and CPU seconds of one `sfxeval` command, with its jobs."""
    started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([sys.executable, "-m", "sfxeval", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def by_rule(output: Path) -> dict[str, tuple[float, float]]:
    """From Snakemake's benchmark records: each rule's seconds in all, and its largest job's MiB."""
    jobs = defaultdict(list)
    for path in sorted((output / "logs").rglob("*.tsv")):
        (record,) = csv.DictReader(path.read_text().splitlines(), delimiter="\t")
        jobs[path.relative_to(output).parts[1]].append(
            (float(record["s"]), float(record["max_rss"].replace("NA", "0")))
        )
    return {rule: (sum(s for s, _ in found), max(mib for _, mib in found)) for rule, found in jobs.items()}


def run_study(study: Path, output: Path) -> tuple[float, dict[str, tuple[float, float]]]:
    wall_s, cpu_s = timed("run", study, "--config", f"output={output}")
    rules = by_rule(output)
    print(f"{study.name}: {wall_s:.0f} s, {cpu_s:.0f} CPU s")
    for rule, (seconds, mib) in rules.items():
        print(f"  {rule:18} {seconds:7.1f} s {mib:6.0f} MiB")
    return wall_s, rules


def dry_run(folder: Path) -> None:
    models = {kind: {"kind": kind, "repo": "."} for kind in ("audioldm", "audiox", "tfoley", "thinksound", "a2sb")}
    walls = []
    for clips in (2_000, 20_000):
        for number in range(clips):
            path = folder / f"{clips}/{number % 50:03d} - class {number % 50}/{1 + number // 50 % 5}-{number}-A.ogg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        tasks = {"regions": {"kind": "inpaint", "masks_s": [[0.3, 1.0]]}}
        variation = {"dataset": {"kind": "esc", "path": str(clips)}, "models": models, "tasks": tasks}
        (folder / "study.yaml").write_text(yaml.safe_dump({"variation": variation}))
        walls.append(min(timed("run", folder / "study.yaml", "-n")[0] for _ in range(3)))
        print(f"{clips} clips, 5 models: {walls[-1]:.1f} s, {walls[-1] / walls[0]:.1f} times the first")


def growth(folder: Path, references: int, embedder: dict[str, str | None]) -> None:
    runs = []
    for count in (references, 10 * references, references):
        dataset = {"kind": "synthetic", "clips_per_class": count // 2}  # a quarter of 8 classes are references
        variation = {"dataset": dataset, "embedder": embedder, "fad_embedder": embedder, "models": {"jitter": "jitter"}}
        study = folder / f"{count}-references.yaml"
        study.write_text(yaml.safe_dump({"variation": variation}))
        runs.append(run_study(study, folder / f"run-{len(runs)}"))
    figures = [(wall_s, *rules["embed"]) for wall_s, rules in runs]
    wall, embedding, memory = (large / ((before + after) / 2) for before, large, after in zip(*figures, strict=True))
    print(f"Ten times the clips: {wall:.1f} times the time")
    print(f"Embedding: {embedding:.1f} times the time, {memory:.2f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["study", "dry-run", "growth"])
    parser.add_argument("study", nargs="?", type=Path, default=Path("config.yaml"))
    parser.add_argument("--references", type=int, default=40)
    parser.add_argument("--embedder", default="texture")
    parser.add_argument("--weights", type=lambda path: str(Path(path).absolute()))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.what == "study":
            run_study(options.study, Path(name))
        elif options.what == "dry-run":
            dry_run(Path(name))
        else:
            growth(Path(name), options.references, {"kind": options.embedder, "weights": options.weights})


if __name__ == "__main__":
    main()
