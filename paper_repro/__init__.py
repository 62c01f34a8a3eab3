"""Runs the studies of arXiv:2609.36168 and draws its tables and figures. See docs/paper.md."""
