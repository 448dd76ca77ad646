//! What `ansible-doc` shows, from the table of arguments.

use drover_schema::{GuestKind, lookup};
use serde_json::{Map, Value, json};

use crate::conversion::add_defaults;
use crate::table::{self, Argument, Type};
use crate::{Identity, Module};

const CONTAINER_EXAMPLE: &str = "\
- name: A container, which a larger size grows in place
  community.proxmox.proxmox:
    api_host: pve.example.org
    api_user: ops@pve
    api_token_id: ansible
    api_token_secret: '{{ token }}'
    node: pve1
    hostname: web
    ostemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
    disk: local-lvm:8
    netif: {net0: 'name=eth0,bridge=vmbr0,ip=dhcp'}
";
const VM_EXAMPLE: &str = "\
- name: A clone, which is made once even with no newid
  community.proxmox.proxmox_kvm:
    api_host: pve.example.org
    api_user: ops@pve
    api_token_id: ansible
    api_token_secret: '{{ token }}'
    node: pve1
    clone: debian-13
    name: web
";

/// JSON, which is YAML too.
pub(crate) fn page(identity: Identity) -> String {
    let (kind, noun, example) = match identity.module {
        Module::Container => (GuestKind::Lxc, "containers", CONTAINER_EXAMPLE),
        Module::Vm => (GuestKind::Qemu, "VMs", VM_EXAMPLE),
    };
    let pairs: Vec<String> = table::exclusions(identity).iter().map(|pair| pair.join(" and ")).collect();
    let returned = |kind: &str, when: &str, text: &str| json!({"type": kind, "returned": when, "description": text});
    let mut results = json!({
        "vmid": returned("int", "when the guest is known", "Its id, which for a clone is the new one."),
        "msg": returned("str", "mostly", "What was done, or why not."),
        "taskid": returned("str", "when a task has failed or is overdue", "Proxmox's id of that task."),
        "drover": returned("str", "always", "The version of drover that has run in the original's place."),
    });
    if let (Module::Vm, Some(results)) = (identity.module, results.as_object_mut()) {
        results.insert(
            "status".into(),
            returned("str", "for a power state or current", "running or stopped, before the task."),
        );
        results.insert("mac".into(), returned("dict", "on creation", "The MAC of each card that was given."));
        results.insert("devices".into(), returned("dict", "on creation", "The volume of each drive that was given."));
    }
    let documentation = json!({
        "module": identity.module.name(),
        "short_description": format!("Manage Proxmox VE {noun}, through drover"),
        "description": [
            format!("Makes, changes, starts, stops and removes {noun}. This is drover in the place of the original module."),
            "It checks before it writes, reports a change only when there is one, and needs no Python on its target.",
        ],
        "author": ["Drover"],
        "attributes": {
            "check_mode": {"support": "full", "description": "It only reads, and says what it would change."},
            "diff_mode": {"support": "full", "description": "It shows each value that changes."},
        },
        "notes": [format!("These exclude each other: {}.", pairs.join("; "))],
        "options": options(&table::arguments(identity), kind),
    });
    format!("{:#}\n", json!({"DOCUMENTATION": documentation, "EXAMPLES": example, "RETURN": results}))
}

fn options(table: &[Argument], kind: GuestKind) -> Value {
    let mut defaults = Map::new();
    add_defaults(table, &mut defaults);
    let entry = |argument: &Argument| {
        let (name, elements, inner) = match argument.kind {
            Type::Text | Type::Loose => ("str", None, None),
            Type::Path => ("path", None, None),
            Type::Integer => ("int", None, None),
            Type::Switch => ("bool", None, None),
            Type::Texts => ("list", Some("str"), None),
            Type::Slots(_) | Type::Properties => ("dict", None, None),
            Type::Record(inner) => ("dict", None, Some(inner)),
            Type::Records(inner) => ("list", Some("dict"), Some(inner)),
        };
        let key = |option| format!("{option}{}", if matches!(argument.kind, Type::Slots(_)) { "0" } else { "" });
        let of_option = argument
            .option
            .map(key)
            .and_then(|key| Some(format!("{}. Proxmox calls it {key}.", lookup(kind, &key)?.description())));
        let own = Some(argument.description.to_owned()).filter(|text| !text.is_empty());
        let lines = [of_option, own, argument.variable.map(|name| format!("Without it, {name} counts."))];
        let fields = [
            ("description", Some(lines.into_iter().flatten().collect())),
            ("type", Some(name.into())),
            ("elements", elements.map(Value::from)),
            ("default", defaults.get(argument.name).cloned()),
            ("required", argument.is_required.then_some(true.into())),
            ("choices", (!argument.choices.is_empty()).then(|| argument.choices.into())),
            ("suboptions", inner.map(|inner| options(inner, kind))),
        ];
        (argument.name, fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect::<Value>())
    };
    table.iter().map(entry).collect()
}
