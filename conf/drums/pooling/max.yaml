summary: max
splits: []
