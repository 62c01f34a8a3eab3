"""What both methods share of stage 1: the family, the measurements and the fitted map."""
