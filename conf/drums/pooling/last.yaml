summary: last
splits: []
