# Each frame's spectral shape, with how its octaves decay, ring and burst.
kind: timbre
rate: 22050
seconds: 0.65  # heard from the onset on; raise it for longer sounds than drums
window: 2048
hop: 256
bands: 48
