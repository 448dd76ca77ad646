//! Reads Drover fleet files.
