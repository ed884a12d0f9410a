"""Writing files safely and finding inputs."""
