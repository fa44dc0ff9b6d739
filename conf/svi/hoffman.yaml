# Textbook SVI (Hoffman et al. 2013).
start: random
