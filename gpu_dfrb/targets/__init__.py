"""What clusterings are scored against: labels, tables, a matrix, judgements or a function."""
