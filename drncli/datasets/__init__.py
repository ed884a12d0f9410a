"""Data sets as users unpack them, synthetic haze, and the samples that training draws."""
