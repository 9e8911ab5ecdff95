"""What calls return, and how it is shown and stored."""
