"""What the tasks share: the command line, sweeps and reports."""
