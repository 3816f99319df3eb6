"""Model files. docs/model-format.md specifies them."""
