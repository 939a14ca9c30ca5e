"""Text, pronunciations and word orders, and the search graph compiled from them."""
