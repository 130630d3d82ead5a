"""Distils SigLIP 2 into the language head, and embeds the vocabulary."""
