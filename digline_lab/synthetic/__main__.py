"""Write the synthetic history: ``python -m digline_lab.synthetic data/samples/history``."""

from __future__ import annotations

import argparse
import json
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from digline_lab.analyses.rescore_set import rescore_set
from digline_lab.fingerprints import fingerprint, material
from digline_lab.history import load
from digline_lab.synthetic import history
from digline_lab.synthetic.judges import JUDGES


def write(rows: list[history.Row], path: Path) -> Path:
    """Write scored rows as Parquet. Each judge's first row also says what it is."""
    unseen = {
        fingerprint(config): {"judge_name": name, "judge_parts": json.dumps(material(config))}
        for name, config in JUDGES.items()
    }
    table = pa.Table.from_pylist([row | unseen.pop(row["judge"], {}) for row in rows])
    pq.write_table(table, path, compression="zstd", compression_level=19, use_dictionary=False)
    return path


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rows = history.routine()
    third = [row for row in rows if row["item_id"].startswith("q3")]
    in_full = history.rescored(third, datetime(2026, 11, 14, 9, tzinfo=UTC))
    files = [
        write(rows, folder / "1-routine.parquet"),
        write(in_full, folder / "2-q3-rescored.parquet"),
    ]
    drawn = rescore_set(load(files, scale=(1, 5)), n=400, by="topic", seed=7)
    chosen = set(drawn.to_pandas()["item_id"])
    sample = [row for row in rows if row["item_id"] in chosen]
    scored = history.rescored(sample, datetime(2026, 11, 16, 9, tzinfo=UTC))
    write(
        [row | {"design": str(drawn.design)} for row in scored], folder / "3-set-rescored.parquet"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write the synthetic history.")
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)
