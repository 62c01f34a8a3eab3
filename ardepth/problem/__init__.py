"""The inputs of a completion (priors, measurements and cameras), their checks, and statuses."""
