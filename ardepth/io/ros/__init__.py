"""Readers for ROS recordings: the bag, its messages, and its tree of transforms."""
