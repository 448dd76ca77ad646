//! The privileges of each release, and the roles that every cluster has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use drover_schema::Release;

/// The least role of a family that has a privilege.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Rank {
    Auditor,
    User,
    Admin,
    Root,
}

const PRIVILEGES: [(&str, Rank, &str); 21] = [
    ("VM", Rank::Auditor, "VM.Audit VM.GuestAgent.Audit"),
    ("VM", Rank::User, "VM.Backup VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.PowerMgmt"),
    ("VM", Rank::User, "VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt VM.GuestAgent.FileWrite"),
    ("VM", Rank::Admin, "VM.Allocate VM.Clone VM.Migrate VM.Monitor VM.Replicate VM.Snapshot VM.Snapshot.Rollback"),
    ("VM", Rank::Admin, "VM.Config.CPU VM.Config.Disk VM.Config.HWType VM.Config.Memory VM.Config.Network"),
    ("VM", Rank::Admin, "VM.Config.Options VM.GuestAgent.Unrestricted"),
    ("Sys", Rank::Auditor, "Sys.Audit"),
    ("Sys", Rank::Admin, "Sys.Console Sys.Syslog"),
    ("Sys", Rank::Root, "Permissions.Modify Realm.Allocate Sys.AccessNetwork Sys.Incoming Sys.Modify Sys.PowerMgmt"),
    ("Datastore", Rank::Auditor, "Datastore.Audit"),
    ("Datastore", Rank::User, "Datastore.AllocateSpace"),
    ("Datastore", Rank::Admin, "Datastore.Allocate Datastore.AllocateTemplate"),
    ("SDN", Rank::Auditor, "SDN.Audit"),
    ("SDN", Rank::User, "SDN.Use"),
    ("SDN", Rank::Admin, "SDN.Allocate"),
    ("User", Rank::Admin, "Group.Allocate Realm.AllocateUser User.Modify"),
    ("Pool", Rank::Auditor, "Pool.Audit"),
    ("Pool", Rank::Admin, "Pool.Allocate"),
    ("Mapping", Rank::Auditor, "Mapping.Audit"),
    ("Mapping", Rank::User, "Mapping.Use"),
    ("Mapping", Rank::Admin, "Mapping.Modify"),
];

type Roles = BTreeMap<String, BTreeSet<&'static str>>;

pub(crate) fn built_in_roles(release: Release) -> &'static Roles {
    static V8: LazyLock<Roles> = LazyLock::new(|| roles_of(Release::V8));
    static V9: LazyLock<Roles> = LazyLock::new(|| roles_of(Release::V9));
    if release >= Release::V9 { &V9 } else { &V8 }
}

pub(crate) fn all_privileges(release: Release) -> impl Iterator<Item = &'static str> {
    built_in_roles(release).get("Administrator").into_iter().flatten().copied()
}

fn exists_in(privilege: &str, release: Release) -> bool {
    if release >= Release::V9 {
        privilege != "VM.Monitor"
    } else {
        privilege != "VM.Replicate" && !privilege.starts_with("VM.GuestAgent.")
    }
}

fn roles_of(release: Release) -> Roles {
    let mut roles = Roles::from([
        ("NoAccess".to_owned(), BTreeSet::new()),
        ("PVETemplateUser".to_owned(), BTreeSet::from(["VM.Audit", "VM.Clone"])),
    ]);
    for (family, rank, privileges) in PRIVILEGES {
        for privilege in privileges.split(' ').filter(|privilege| exists_in(privilege, release)) {
            let holders = [
                ("Administrator".to_owned(), true),
                ("PVEAdmin".to_owned(), rank <= Rank::Admin && privilege != "Mapping.Modify"),
                (format!("PVE{family}Admin"), rank <= Rank::Admin),
                (format!("PVE{family}User"), rank <= Rank::User && family != "Sys"),
                ("PVEAuditor".to_owned(), rank == Rank::Auditor),
            ];
            for (role, _) in holders.into_iter().filter(|(_, holds)| *holds) {
                roles.entry(role).or_default().insert(privilege);
            }
        }
    }
    roles
}
