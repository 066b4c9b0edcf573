import pandas as pd

import digline_lab as dl
from digline_lab import columns
from digline_lab.readers.tables import frames, table_reader


def test_columns_kept_on_disk_give_the_same_history(tmp_path, monkeypatch):
    ids = [f"a{i}" for i in range(6000)]
    table = pd.DataFrame({"item_id": ids, "score": 3, "judge": "x", "output_ref": ids})
    table.assign(scored_at="2026-08-01T00:00:00Z").to_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr(frames, "batch_rows", lambda row_bytes: 1000)
    sources = [tmp_path / "rows.parquet", table[::1000].assign(judge="y")]
    expected = dl.load(sources)
    monkeypatch.setattr(columns, "ROWS_IN_MEMORY", 0)
    monkeypatch.setattr(table_reader, "ROWS_PER_FILE", 1)
    on_disk = dl.load(sources)
    reopened = dl.load(on_disk.save(tmp_path / "saved"))
    assert reopened.outputs.to_pydict() == on_disk.outputs.to_pydict()
    assert len(on_disk.outputs) == 6000
    assert on_disk.outputs.to_pydict() == expected.outputs.to_pydict()
    assert on_disk.scores.drop_columns("source") == expected.scores.drop_columns("source")
