//! The options of virtual machines, by subject.

pub(super) mod cloud_init;
pub(super) mod cpu;
pub(super) mod devices;
pub(super) mod drives;
pub(super) mod lifecycle;
pub(super) mod machine;
