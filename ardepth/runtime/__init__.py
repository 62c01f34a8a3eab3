"""Compiled programs, their cache, processes and optional dependencies."""
