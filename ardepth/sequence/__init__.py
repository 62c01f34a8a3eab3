"""What the views of one scene lend each other. Start at `steps.py`."""
