//! The modules' arguments. Each generation takes those of all, with its own defaults and exclusions.

mod container;
mod vm;

use crate::{Generation, Identity, Module};

#[derive(Clone, Copy)]
pub(crate) enum Type {
    Text,
    Path,
    /// Text, for which a boolean or a fraction makes sense too.
    Loose,
    Integer,
    Switch,
    Texts,
    /// Proxmox's text for each of some slots, whose names begin like this.
    Slots(&'static str),
    /// A map of anything plain.
    Properties,
    Record(&'static [Argument]),
    Records(&'static [Argument]),
}

#[derive(Clone, Copy)]
pub(crate) struct Argument {
    pub(crate) name: &'static str,
    pub(crate) kind: Type,
    /// The option of Proxmox's that it sets, whose description is then its own.
    pub(crate) option: Option<&'static str>,
    pub(crate) description: &'static str,
    pub(crate) default: Option<&'static str>,
    pub(crate) choices: &'static [&'static str],
    pub(crate) variable: Option<&'static str>,
    pub(crate) is_required: bool,
    pub(crate) is_secret: bool,
}

/// An argument that the module itself acts on.
const fn own(name: &'static str, kind: Type, description: &'static str) -> Argument {
    Argument {
        name,
        kind,
        option: None,
        description,
        default: None,
        choices: &[],
        variable: None,
        is_required: false,
        is_secret: false,
    }
}

/// An argument that is Proxmox's option of the same name.
const fn option(name: &'static str, kind: Type) -> Argument {
    own(name, kind, "").sets(name)
}

impl Argument {
    const fn sets(self, option: &'static str) -> Self {
        Self { option: Some(option), ..self }
    }

    const fn or(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    const fn among(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    const fn from(self, variable: Option<&'static str>) -> Self {
        Self { variable, ..self }
    }

    const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    const fn secret(self) -> Self {
        Self { is_secret: true, ..self }
    }
}

fn connection(generation: Generation) -> Vec<Argument> {
    use Type::{Integer, Path, Switch, Text};
    let newer = |variable| (generation >= Generation::Proxmox1).then_some(variable);
    let user = own("api_user", Text, "Who logs in, with the realm. It may be part of api_token_id instead.");
    vec![
        own("api_host", Text, "A node of the cluster, perhaps with a port.").from(Some("PROXMOX_HOST")).required(),
        own("api_port", Integer, "The API's port, if not 8006.").from(Some("PROXMOX_PORT")),
        user.from(Some("PROXMOX_USER")),
        own("api_password", Text, "The user's password. It goes before a token.")
            .from(Some("PROXMOX_PASSWORD"))
            .secret(),
        own("api_otp", Text, "The code of the user's second factor.").from(newer("PROXMOX_OTP")).secret(),
        own("api_token_id", Text, "The name of an API token, or its whole id.").from(newer("PROXMOX_TOKEN_ID")),
        own("api_token_secret", Text, "That token's secret.").from(newer("PROXMOX_TOKEN_SECRET")).secret(),
        own("api_timeout", Integer, "Seconds to wait for an answer. Below 65 it has no effect.")
            .from(newer("PROXMOX_API_TIMEOUT")),
        own("ca_path", Path, "The authority that validate_certs trusts.").from(newer("PROXMOX_CA_PATH")),
        own("validate_certs", Switch, "Whether the node's certificate is checked.")
            .from(newer("PROXMOX_VALIDATE_CERTS"))
            .or(if generation == Generation::Proxmox2 { "true" } else { "false" }),
        own("timeout", Integer, "Seconds that each step may take. Proxmox goes on with one that takes longer.")
            .or("30"),
        own("node", Text, "Where a new guest is made. An existing one is found wherever it is."),
        own("pool", Text, "The pool that a new guest joins."),
        own("purge", Switch, "With state absent, also takes the guest out of HA, backup and replication jobs.")
            .or("false"),
        own(
            "destroy_unreferenced_disks",
            Switch,
            "With state absent, also frees volumes with its VMID that its config does not name.",
        )
        .or("false"),
    ]
}

pub(crate) fn arguments(Identity { module, generation }: Identity) -> Vec<Argument> {
    let mut all = connection(generation);
    all.extend(if module == Module::Container { container::arguments(generation) } else { vm::ARGUMENTS.to_vec() });
    all
}

/// The pairs of arguments that cannot both be written.
pub(crate) fn exclusions(Identity { module, generation }: Identity) -> Vec<[&'static str; 2]> {
    let own = match generation {
        Generation::General9 => ["ostemplate", "update"],
        _ => ["force", "update"],
    };
    match module {
        Module::Container => {
            vec![
                own,
                ["clone", "ostemplate"],
                ["clone", "update"],
                ["disk", "disk_volume"],
                ["storage", "disk_volume"],
                ["mounts", "mount_volumes"],
            ]
        }
        Module::Vm => {
            vec![
                ["delete", "revert"],
                ["delete", "update"],
                ["revert", "update"],
                ["clone", "update"],
                ["clone", "delete"],
                ["clone", "revert"],
            ]
        }
    }
}
