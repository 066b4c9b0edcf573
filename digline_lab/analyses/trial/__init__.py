"""Try a judge before it lands: where it acts, and what it would change."""
