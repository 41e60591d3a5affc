# What is null comes from the recipe.
summary: null
splits: null
