# Mean field for a convex quartic.
name: quartic
