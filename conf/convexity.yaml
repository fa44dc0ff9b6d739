defaults:
  - convexity_schema
  - common
  - svi: default
  - string: default
  - _self_

hydra:
  job:
    name: convexity
  help:
    header: |
      One optimum or many? Restart, measure curvature, and run strings between the optima.

      examples:
        torchmep convexity model=mixture model.components=3 data.path=table.csv
        torchmep convexity model=corrected_mixture data=three model.components=2
        torchmep convexity model=double_well model.coupling=0.5
        torchmep convexity model.topics=4 starts=10
