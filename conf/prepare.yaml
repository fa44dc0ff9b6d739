defaults:
  - prepare_schema
  - common
  - _self_

hydra:
  job:
    name: prepare
  help:
    header: |
      Stream any corpus into a store on disk, which data.path then opens at once.

      examples:
        torchmep prepare data.path=articles.jsonl.gz out=stores/articles
        torchmep prepare data.documents=2000000 data.length=200 data.words=50000 data.true_topics=100 out=stores/planted
