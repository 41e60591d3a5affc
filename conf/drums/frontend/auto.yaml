# What is null comes from the recipe, and is fitted to the data.
kind: null  # transients, timbre, logmel, mfcc or fft
rate: null  # that sounds are resampled to
seconds: null  # heard from the onset on
window: null  # samples in a frame
hop: null  # samples from one frame to the next
bands: null  # of the spectrum
coefficients: null  # of mfcc
trim: null  # decibels below its loudest at which a sound has ended; 0 hears all its `seconds`
centring: null  # the share of a sound's mean frame to take away: much of it is the speaker and the room
