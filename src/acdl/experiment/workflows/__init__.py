"""What chains the steps: DVC's stages, `acdl.compare`, and the sweeps of `acdl run`."""
