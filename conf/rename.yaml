defaults:
  - rename_schema
  - common
  - _self_

hydra:
  job:
    name: rename
  help:
    header: |
      Name and merge the topics of a finished fit or survey, or ask it a new question. Nothing is fitted again.
      The file has the columns topic and name. Topics that get one name are merged.

      examples:
        torchmep rename run=outputs/first names=names.csv
        torchmep rename run=outputs/first names=names.csv "effects=party + bs(year, df=5)"
