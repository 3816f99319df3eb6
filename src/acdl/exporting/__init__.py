"""C and Python sources from a model. Not named `export`, which is the public function."""
