"""Users' files: one reader for every command and for the service's CSV body, and one writer."""
