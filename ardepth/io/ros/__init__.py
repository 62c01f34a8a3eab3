"""ROS recordings: the bag, its messages as arrays and cameras, and its tree of transforms."""
