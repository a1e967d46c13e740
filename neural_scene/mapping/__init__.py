"""What was measured: the lattice, the evidence, drift alignment and the networks' inputs."""
