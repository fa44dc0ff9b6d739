# The mixture with Bahraini's terms; see model.correction.
name: corrected_mixture
