defaults:
  - transform_schema
  - common
  - _self_

hydra:
  job:
    name: transform
  help:
    header: |
      Write the topic proportions of new documents under a saved model.

      example:
        torchmep transform model.path=model.safetensors data.path=new.csv
