"""What both methods share of stage 1: the family, the anchors and the fitted map."""
