"""Scripts that rebuild the shipped files. Run each as `python -m tools.NAME` from the checkout."""
