summary: mean
splits: []
