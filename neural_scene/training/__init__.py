"""Training with Lightning: roll-outs, targets, losses and validation."""
