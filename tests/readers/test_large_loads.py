import pandas as pd

import digline_lab as dl
from digline_lab import parking


def test_columns_parked_on_disk_give_the_same_history(tmp_path, monkeypatch):
    table = pd.DataFrame({"item_id": ["a", "b", "a"], "score": [3, 4, 5], "judge": ["x", "x", "y"]})
    table = table.assign(output_ref="s3://b/" + table.item_id, scored_at="2026-08-01T00:00:00Z")
    table.to_parquet(path := tmp_path / "rows.parquet")
    expected = dl.load(path)
    monkeypatch.setattr(parking, "ROWS_IN_MEMORY", 0)
    monkeypatch.setattr(parking, "ROWS_PER_FILE", 0)
    parked = dl.load(path)
    assert len(parking._MAPS) > 0
    assert parked.outputs.to_pydict() == expected.outputs.to_pydict()
    assert parked.scores.to_pydict() == expected.scores.to_pydict()
