"""The formulas of layers and optimizers, which load with those."""
