"""Files in and out: maps, photos, cameras, point sources and clouds. See docs/files.md."""
