# Mean field for a convex, skewed target.
name: skewed
