"""The evaluation protocol: data sets, observation patterns, baselines, metrics and scoring."""
