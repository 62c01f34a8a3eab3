"""The evaluation protocol: generated scenes, real frames, observation patterns and metrics."""
