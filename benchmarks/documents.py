"""Time `dl.load` on a digline store and an Inspect log, beside each tool's own reader.

    python benchmarks/documents.py PEER_PYTHON FOLDER

PEER_PYTHON is an interpreter that has digline 0.34 and inspect-ai. FOLDER receives the inputs
(about 280 MB), which are copies of the project's fixtures under new ids, and keeps them for the
next run. Each reader runs in a process of its own, and the clock starts after its imports.
"""

import argparse
import json
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

ROOT = Path(__file__).parents[1]
RUNS, CASES, SAMPLES = 200, 500, 5_000

CLOCK = """
import json, sys, time
path = sys.argv[1]
{imports}
def once():
    cpu, wall = time.process_time(), time.perf_counter()
    rows = {work}
    return time.process_time() - cpu, time.perf_counter() - wall, rows
print(json.dumps(min(once() for _ in range(int(sys.argv[2])))))
"""
OURS = "import digline_lab as dl, pandas", "len(dl.load(path).scores)"
DIGLINE = (
    "from digline.store import FileResultStore; store = FileResultStore(path)",
    "sum(len(case.verdicts) for ref in store.list_runs('larkspur', 'support-answers')"
    " for case in store.read_run(ref).results)",
)
INSPECT = "from inspect_ai.analysis import samples_df; import pandas", "len(samples_df(path))"
WRITE_LOG = """
import sys
from inspect_ai.log import read_eval_log, write_eval_log
log = read_eval_log(sys.argv[1])
scored = [sample for sample in log.samples if sample.scores]
log.samples = [
    scored[n % len(scored)].model_copy(update={"id": f"s-{n:05}", "epoch": 1, "uuid": f"u{n}"})
    for n in range(int(sys.argv[3]))
]
log.eval.dataset.sample_ids, log.eval.config.epochs = [sample.id for sample in log.samples], 1
write_eval_log(log, sys.argv[2])
"""


def write_store(folder: Path) -> None:
    """Write daily runs of one suite: three checks a case, and two recorded responses."""
    run = json.loads(min(ROOT.glob("data/samples/larkspur/.digline/*/runs/*/*.json")).read_text())
    ordinary = run["results"][:40]
    for case in ordinary:
        case["verdicts"].append(
            case["verdicts"][0] | {"assertion": "tone", "assertion_id": "7" * 16}
        )
    run["results"] = [ordinary[n % 40] | {"case_id": f"q-{n:04}"} for n in range(CASES)]
    runs = folder / ".digline/larkspur/runs/support-answers"
    runs.mkdir(parents=True)
    for day in range(RUNS):
        run["created_at"] = (datetime(2026, 1, 1, 9, tzinfo=UTC) + timedelta(day)).isoformat()
        key = f"{re.sub('[^0-9A-Za-z]+', '-', run['created_at'])}-{run['config_hash']}"
        (runs / f"{key}.json").write_text(json.dumps(run, indent=2, sort_keys=True))


def timed(python: str, reader: tuple[str, str], path: Path, repeats: int) -> list[float]:
    script = CLOCK.format(imports=reader[0], work=reader[1])
    command = [python, "-c", script, str(path), str(repeats)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("peer_python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3, help="the quickest one counts")
    args = parser.parse_args()
    store, log = args.folder / "store", args.folder / "samples.eval"
    if not store.exists():
        write_store(store)
    if not log.exists():
        original = ROOT / "tests/data/inspect/v1.eval"
        subprocess.run([args.peer_python, "-c", WRITE_LOG, original, log, str(SAMPLES)], check=True)
    for title, path, peer_name, peer in [
        (f"digline store, {RUNS} runs of {CASES} cases", store, "FileResultStore", DIGLINE),
        (f"Inspect log, {SAMPLES:,} samples", log, "samples_df", INSPECT),
    ]:
        ours = timed(sys.executable, OURS, path, args.repeats)
        theirs = timed(args.peer_python, peer, path, args.repeats)
        print(title)
        for name, (cpu, wall, rows) in [("dl.load", ours), (peer_name, theirs)]:
            print(f"  {name:16} {cpu:6.2f} s CPU {wall:6.2f} s wall {rows:9,} rows")
        print(f"  {'ratio':16} {theirs[0] / ours[0]:6.1f} x     {theirs[1] / ours[1]:6.1f} x")


if __name__ == "__main__":
    main()
