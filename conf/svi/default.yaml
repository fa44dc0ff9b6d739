# Collapsed sweeps, then a pass of SVI.
start: collapsed
