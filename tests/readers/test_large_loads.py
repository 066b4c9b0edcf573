import pandas as pd

import digline_lab as dl
from digline_lab.readers.tables import table_reader


def test_columns_kept_on_disk_give_the_same_history(tmp_path, monkeypatch):
    ids = [f"a{i}" for i in range(6000)]
    table = pd.DataFrame({"item_id": ids, "score": 3, "judge": "x", "output_ref": ids})
    table.assign(scored_at="2026-08-01T00:00:00Z").to_parquet(tmp_path / "rows.parquet")
    sources = [tmp_path / "rows.parquet", table[::1000].assign(judge="y")]
    expected = dl.load(sources)
    monkeypatch.setattr(table_reader, "ROWS_IN_MEMORY", 0)
    on_disk = dl.load(sources)
    assert len(on_disk.outputs) == 6000
    assert on_disk.outputs.to_pydict() == expected.outputs.to_pydict()
    assert on_disk.scores.drop_columns("source") == expected.scores.drop_columns("source")
