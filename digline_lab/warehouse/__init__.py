"""Histories whose rows stay in DuckDB, PostgreSQL or Spark.

`survey` counts the table's rows in groups, and `outline` turns each group into two example rows,
from which `history/` works out periods, judges and scales as it does for any load. `relations`
then presents the engine's rows to the queries under the codes that the outline gave them.
"""
