"""The position index, and its searches."""
