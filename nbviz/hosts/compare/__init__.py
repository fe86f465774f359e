"""Compare two models by running both: their inputs, the runs, and the command."""
