//! Where a value came from.

/// An opaque id for the place where a value was written. Only the front end that issued it can turn it into a line.
///
/// One place has one id, however many guests use the value, so that its mistake is reported once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(u32);

impl Origin {
    /// The origin of a value that nobody wrote.
    pub const NONE: Self = Self(u32::MAX);

    /// Wraps a front end's own number.
    pub const fn new(id: u32) -> Self {
        Self(id)
    }

    /// The number that the front end gave.
    pub const fn id(self) -> u32 {
        self.0
    }
}

/// A value together with its origin.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sourced<T> {
    /// The value.
    pub value: T,
    /// Where it was written.
    pub origin: Origin,
}

impl<T> Sourced<T> {
    /// Pairs a value with its origin.
    pub const fn new(value: T, origin: Origin) -> Self {
        Self { value, origin }
    }
}
