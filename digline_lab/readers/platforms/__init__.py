"""The exports of evaluation platforms: MLflow, Phoenix, Langfuse, DeepEval and Ragas.

Each platform's module maps its records to outputs and assessments. `exports` reads the records
from any format, and `long_table` joins them into rows for the normaliser.
"""
