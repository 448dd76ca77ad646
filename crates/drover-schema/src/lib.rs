//! The guest options of Proxmox VE and their property-string grammar.
//!
//! Values are judged as Proxmox judges them, quirks and error text included.
//!
//! ```
//! use drover_schema::{GuestKind, Release, lookup};
//!
//! let net = lookup(GuestKind::Qemu, "net0").unwrap();
//! let mut card = net.parse("macaddr=02:00:00:00:00:01,firewall=yes,model=virtio").unwrap();
//! card.set("tag", "5000");
//!
//! let text = net.print(&card);
//! assert_eq!(text, "virtio=02:00:00:00:00:01,firewall=1,tag=5000");
//! assert_eq!(net.validate("net0", &text, Release::V9).unwrap_err().property(), Some("tag"));
//! ```

mod disk_size;
mod format;
mod interpret;
mod invalid;
mod named;
mod option;
mod parse;
mod pattern;
mod platform;
mod print;
mod properties;
mod tables;
mod text;
mod value;

pub use disk_size::DiskSize;
pub use format::{Format, PropertySpec};
pub use invalid::Invalid;
pub use named::check_format;
pub use option::{OptionSpec, Role, lookup, options};
pub use platform::{GuestKind, Release, VMIDS};
pub use properties::Properties;
pub use text::split_list;
pub use value::{ValueSpec, ValueType};
