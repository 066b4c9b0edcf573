"""All the SQL: one function for each question, over a criterion's readings.

This is the only layer that sees bulk rows after the load. The SQL keeps to what DuckDB,
PostgreSQL and Spark share. Every label is an integer code, so no user's text enters a query.
"""
