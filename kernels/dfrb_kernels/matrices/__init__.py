"""Matrix work, written once over a back end's array module and its few kernels."""
