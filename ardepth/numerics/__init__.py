"""Solvers and array tools that know nothing of depth."""
