defaults:
  - survey_schema
  - common
  - svi: default
  - string: default
  - _self_

hydra:
  job:
    name: survey
  help:
    header: |
      Fit many times, connect the optima, and say which topics a reader can trust.

      examples:
        torchmep survey data.path=speeches.csv model.topics=20 runs=10
        torchmep survey data=sotu model.topics=20 by=president
        torchmep survey data.path=speeches.csv fits=outputs/my-sweep
        torchmep survey -m data=sotu paths=false model.topics=10,20,40
