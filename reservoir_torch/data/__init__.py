"""Users' data: its forms, its units and its folds."""
