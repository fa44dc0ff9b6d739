# Relax, align, and add beads until the verdict is clear.
schedule: refine
