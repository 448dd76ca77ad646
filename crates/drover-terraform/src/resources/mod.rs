//! The resources that guests need beside them. Each is a few plain calls.

mod download;
mod file;
mod ha;
mod pool;
mod stored;

pub(crate) use self::download::Download;
pub(crate) use self::file::File;
pub(crate) use self::ha::{HaResource, HaRule};
pub(crate) use self::pool::{Membership, Pool};
pub(crate) use self::stored::files;
