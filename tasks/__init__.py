"""Tasks for musicians, built on the public names of reservoir_torch."""
