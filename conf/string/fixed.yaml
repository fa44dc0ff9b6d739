# Exactly `beads` beads and `iterations` iterations: for comparing barriers.
schedule: fixed
