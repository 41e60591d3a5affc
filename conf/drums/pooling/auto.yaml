# What is null comes from the recipe.
summary: null  # of the states in each span: mean, max or last
splits: null  # where one span ends and the next begins, as shares of the sound
