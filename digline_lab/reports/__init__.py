"""Reports: one description of the finding and its backups, written as a deck, a page, a workbook,
Markdown or a picture. They arrange what the analyses found, and compute no statistic."""
