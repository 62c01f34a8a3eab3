"""From the options of `ardepth complete` to finished files: plan, run, outputs, records."""
