# Mean field for a correlated Gaussian.
name: gaussian
