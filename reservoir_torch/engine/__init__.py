"""Running any layer with any readout: the runner, streams and samplers."""
