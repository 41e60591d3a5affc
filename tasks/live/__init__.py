"""The server, which plays mappings, the bassist and the drum recogniser over OSC.

Control flows one way. The `EventLoop` gives each message to the `Registry`, which gives it to the
`Instrument` that it names. A `MappingInstrument` drives its `Recorder`, `Editor` and `Performer`,
which know neither it nor each other.
"""

DEFAULT_RATE = 100.0  # steps a second
MAX_RATE = 2000.0
MAX_MESSAGE_VALUES = 1000  # of weights or examples, which are sent in pieces
