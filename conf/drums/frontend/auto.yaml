# What is null comes from the recipe, and is fitted to the data.
kind: null
rate: null
seconds: null  # heard from the onset on
window: null
hop: null
bands: null
coefficients: null  # of mfcc
trim: null  # decibels below its loudest at which a sound has ended; 0 hears all its `seconds`
centring: null  # the share of a sound's mean frame to take away: much of it is the speaker and the room
