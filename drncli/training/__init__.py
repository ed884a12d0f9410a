"""Training: the loop, its losses, and the folder that a run keeps."""
