# Mean field for two coupled double wells; see model.coupling.
name: double_well
