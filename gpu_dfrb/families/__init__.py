"""A family of measures shares one kind of data, and so one pass over the shuffles."""
