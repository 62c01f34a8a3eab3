"""Completes several views of one scene together. Start at `steps.py`."""
