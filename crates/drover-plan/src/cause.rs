//! What lies behind a problem, for a caller that knows something which the planner does not.

use crate::Diagnostic;

/// A reason that several kinds of [`Diagnostic`] share. One kind may have more than one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// What is asked cannot be, whatever else happens on the cluster first.
    Lasting,
    /// The cluster lacks something that is named, and the summary quotes the name.
    Absence,
    /// Proxmox does not allow this one change, whatever the other options are.
    Prohibition,
    /// An option is lacking.
    Omission,
    /// Another guest has the VMID or an address.
    Rival,
    /// A slot holds something else.
    Occupant,
    /// The login may only read.
    ReadOnlyLogin,
}

impl Cause {
    fn codes(self) -> &'static [&'static str] {
        match self {
            Self::Lasting => &[
                "disk-shrink",
                "fixed-option",
                "invalid-value",
                "is-a-template",
                "missing-size",
                "not-in-release",
                "protected",
                "root-only",
                "slot-conflict",
                "unknown-node",
                "unknown-option",
                "unknown-property",
                "would-not-start",
            ],
            Self::Absence => &[
                "unknown-bridge",
                "unknown-file",
                "unknown-ha-group",
                "unknown-mapping",
                "unknown-node",
                "unknown-pool",
                "unknown-storage",
                "unknown-template",
            ],
            Self::Prohibition => &["disk-shrink", "fixed-option", "is-a-template", "protected", "root-only"],
            Self::Omission => &["missing-size", "no-cloud-init-drive", "no-source", "no-storage", "would-not-start"],
            Self::Rival => &["address-taken", "vmid-taken"],
            Self::Occupant => &["slot-conflict"],
            Self::ReadOnlyLogin => &["read-only-login"],
        }
    }

    /// Whether it is behind this problem.
    pub fn explains(self, problem: &Diagnostic) -> bool {
        self.codes().contains(&problem.code)
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::Cause::*;

    fn source(path: &Path) -> String {
        match std::fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
            Err(_) => std::fs::read_to_string(path).unwrap(),
        }
    }

    #[test]
    fn each_code_is_one_that_the_planner_gives() {
        let source = source(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        for code in [Lasting, Absence, Prohibition, Omission, Rival, Occupant, ReadOnlyLogin]
            .into_iter()
            .flat_map(|it| it.codes())
        {
            assert!(source.contains(&format!("(\"{code}\", ")), "{code}");
        }
    }
}
