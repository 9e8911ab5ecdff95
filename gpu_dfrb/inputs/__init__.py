"""What users pass in: checked once, encoded, and paired by id."""
