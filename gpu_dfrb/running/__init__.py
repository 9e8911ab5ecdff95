"""Getting shuffles drawn: on threads or other machines, within memory, and resumably."""
