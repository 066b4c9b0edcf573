"""Tell a change in your LLM product from a change in the judge that scores it."""
