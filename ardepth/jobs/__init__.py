"""Runs `ardepth complete`: plans the files, completes the frames and records what is done."""
