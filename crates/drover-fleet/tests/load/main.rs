//! Loads fleet files from a scratch directory, through the public interface.

mod guests;
mod project;
mod values;
