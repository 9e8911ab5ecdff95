"""From shuffles' scores to means, spreads and p-values."""
