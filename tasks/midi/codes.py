"""The numbers that the MIDI standard gives to kinds of event."""

CHANNELS = 16

# Status bytes. In those below SYSEX, the low four bits are the channel.
KIND_BITS = 0xF0
CHANNEL_BITS = 0x0F
NOTE_OFF = 0x80
NOTE_ON = 0x90
KEY_PRESSURE = 0xA0
CONTROLLER = 0xB0
PROGRAM = 0xC0
PRESSURE = 0xD0
BEND = 0xE0
SYSEX = 0xF0
ESCAPE = 0xF7
META = 0xFF

# The byte after META.
NAME = 0x03
PORT = 0x21
END_OF_TRACK = 0x2F
TEMPO = 0x51
METRE = 0x58
