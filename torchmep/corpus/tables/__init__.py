"""Tables of texts: separated values, spreadsheets, Parquet and JSON."""
