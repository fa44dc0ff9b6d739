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
      Find the topics on which many chains agree, and say how far a reader can trust each.

      examples:
        torchmep survey data.path=speeches.csv model.topics=20
        torchmep survey data.path=speeches.csv model.topics=auto paths=false
        torchmep survey data=sotu model.topics=20 by=year
        torchmep survey data=sotu "effects=party + bs(year, df=5)" cluster=president
        torchmep survey data.path=speeches.csv fits=outputs/my-sweep
        torchmep survey -m data=sotu paths=false model.topics=10,20,40
