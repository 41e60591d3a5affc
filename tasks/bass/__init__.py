"""Bass accompaniment: a band in MIDI goes in, and a bass line comes out."""
