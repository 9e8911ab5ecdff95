"""Users' labels, matrices and ids: checked, encoded and paired."""
