"""How chance is drawn."""
