"""From depth maps to point clouds: which pixels to keep, and how several views become one cloud."""
