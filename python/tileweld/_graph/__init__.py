"""The graph builder that all front ends share. It checks shapes and types, and writes `tw` IR."""
