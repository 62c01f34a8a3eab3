"""The method of arXiv:2609.36168, unchanged: `response` (section 3.2), then `completion` (3.3)."""
