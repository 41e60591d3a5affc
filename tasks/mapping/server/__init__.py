"""The live instrument: mappings, the bassist and the drum recogniser, over OSC."""
