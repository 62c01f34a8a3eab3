"""Pictures, on matplotlib. Nothing here opens a window or changes global settings."""
