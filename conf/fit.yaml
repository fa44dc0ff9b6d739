defaults:
  - fit_schema
  - common
  - svi: default
  - _self_

hydra:
  job:
    name: fit
  help:
    header: |
      Fit once. For LDA, writes the model, its topics, and each document's proportions.

      examples:
        torchmep fit data=sotu model.topics=20
        torchmep fit data.path=speeches.csv data.column=text
        torchmep fit data=sotu by=party cluster=president
        torchmep fit data=sotu "effects=party + bs(year, df=5)" cluster=president
        torchmep fit svi=hoffman svi.passes=3 svi.batch_size=256
        torchmep fit model=mixture model.components=2 data.path=table.csv
        torchmep fit -m model.topics=10,20,40
