"""What generated scenes are made of. `ardepth.evaluation.scenes` makes frames from them."""
