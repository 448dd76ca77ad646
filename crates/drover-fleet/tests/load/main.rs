//! Loads fleet files from a scratch directory, through the public interface.
#![cfg(test)]

mod any_input;
mod export;
mod forms;
mod guests;
mod images;
mod includes;
mod layering;
mod limits;
mod manual;
mod mistakes;
mod pasted;
mod project;
mod readiness;
mod secrets;
mod user_data;
mod values;
