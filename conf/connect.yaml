defaults:
  - connect_schema
  - common
  - svi: default
  - string: default
  - _self_

hydra:
  job:
    name: connect
  help:
    header: |
      Fit twice, or load two models, find a high path between them, and bound its dip.

      examples:
        torchmep connect
        torchmep connect data=sotu model.topics=20
        torchmep connect data.path=speeches.csv 'ends=[a.safetensors,b.safetensors]'
        torchmep connect string=paper svi=hoffman
        torchmep connect model=double_well
        torchmep connect -m string=fixed model.topics=4,8,16 seed=0,1
