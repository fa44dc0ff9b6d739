"""Fast LDA, and paths between its optima with a proved bound on the ELBO barrier."""
