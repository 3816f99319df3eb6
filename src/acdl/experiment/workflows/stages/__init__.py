"""What DVC runs, a module for each stage. dvc.yaml shows their order."""
