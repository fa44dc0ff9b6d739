# Zhang & Blei's algorithm as printed.
beads: 15
schedule: converge
relax: false
align: false
metric: euclidean
documents: heldout
better: false
