"""From a drum recording to timed hits."""
