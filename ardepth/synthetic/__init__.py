"""Generated sequences, and the parts from which `ardepth.evaluation.scenes` makes single frames."""
