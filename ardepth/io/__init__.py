"""Readers and writers for maps, photos, cameras, point lists and clouds. See docs/files.md."""
