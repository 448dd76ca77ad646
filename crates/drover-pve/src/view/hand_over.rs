//! Guests for other programs: Ansible's inventory, and entries for `ssh`.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::entrance::Entrance;

pub(crate) fn ssh_config(entrances: &[Entrance]) -> String {
    let entry = |entrance: &Entrance| {
        let Some(host) = &entrance.host else { return format!("# {} has no known address.\n", entrance.alias) };
        let options: String =
            entrance.options().iter().map(|(keyword, value)| format!("    {keyword} {value}\n")).collect();
        format!("Host {}\n    HostName {host}\n{options}", entrance.alias)
    };
    entrances.iter().map(entry).collect::<Vec<_>>().join("\n")
}

pub(crate) fn ansible_inventory(entrances: &[Entrance]) -> Value {
    let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for entrance in entrances {
        let guest = &entrance.door.guest;
        let fleet = entrance.door.mark.iter().map(|mark| ("fleet", &mark.fleet));
        let profiles = entrance.profiles.iter().map(|profile| ("profile", profile));
        let tags = guest.tags.iter().map(|tag| ("tag", tag));
        for (sort, name) in fleet.chain(profiles).chain(tags).chain([("node", &guest.node), ("status", &guest.status)])
        {
            let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            let members = groups.entry(format!("{sort}_{name}")).or_default();
            members.extend((members.last() != Some(&entrance.alias.as_str())).then_some(entrance.alias.as_str()));
        }
    }
    let hosts: Map<_, _> = entrances.iter().map(|entrance| (entrance.alias.clone(), variables(entrance))).collect();
    let groups = groups.into_iter().map(|(name, hosts)| (name, json!({"hosts": hosts})));
    groups.chain([("_meta".to_owned(), json!({"hostvars": hosts}))]).collect()
}

pub(crate) fn ansible_host(entrances: &[Entrance], host: &str) -> Value {
    entrances.iter().find(|entrance| entrance.alias == host).map_or_else(|| json!({}), variables)
}

fn variables(entrance: &Entrance) -> Value {
    // Ansible would take it for a template.
    let text = |text: &str| if text.contains('{') { json!({"__ansible_unsafe": text}) } else { json!(text) };
    let (guest, mark) = (&entrance.door.guest, entrance.door.mark.as_ref());
    let jump = entrance.jump.as_ref().map(|jump| format!("-o ProxyJump={jump}"));
    let known = entrance.known_hosts_command().map(|command| format!("-o 'KnownHostsCommand={command}'"));
    let arguments = Some(jump.into_iter().chain(known).collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty());
    let variables = [
        ("ansible_host", json!(entrance.host)),
        ("ansible_user", json!(entrance.user)),
        ("ansible_port", json!(entrance.port)),
        ("ansible_ssh_private_key_file", json!(entrance.key.as_ref().and_then(|key| key.to_str()).map(text))),
        ("ansible_ssh_common_args", json!(arguments)),
        ("drover_vmid", json!(guest.vmid)),
        ("drover_type", json!(guest.kind)),
        ("drover_node", text(&guest.node)),
        ("drover_addresses", json!(entrance.door.addresses)),
        ("drover_fleet", json!(mark.map(|mark| text(&mark.fleet)))),
        ("drover_guest", json!(mark.map(|mark| text(&mark.guest)))),
    ];
    variables.into_iter().filter(|(_, value)| !value.is_null()).collect()
}
