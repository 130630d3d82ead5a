"""The `novelty` command.

Modules here import third-party packages only inside functions, so that help is instant and `doctor` runs on a broken
installation.
"""
