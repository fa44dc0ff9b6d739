"""Files of word counts: LDA-C, SVMlight, UCI, Matrix Market and SciPy's .npz."""
