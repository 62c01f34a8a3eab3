"""What a completion starts from, and what can be said of it."""
