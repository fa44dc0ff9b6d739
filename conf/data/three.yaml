# 100 points in three clusters on a line, for mixtures.
name: three
