//! YAML as a tree that keeps source positions and scalars as written.
