"""How the topics' shares depend on the documents' metadata, with intervals."""
