"""The live instrument: mappings, the bassist and the drum recogniser, over OSC."""

DEFAULT_RATE = 100.0  # steps a second
MAX_RATE = 2000.0
