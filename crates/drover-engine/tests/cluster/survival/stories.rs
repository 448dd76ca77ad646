//! The work that is disturbed.

use drover_plan::{Goal, Wanted};

use crate::lab::{IMAGE, OSTEMPLATE, fleet, with_leave};

pub(super) struct Story {
    pub(super) name: &'static str,
    pub(super) before: Option<Wanted>,
    pub(super) wanted: Wanted,
    pub(super) goal: Goal,
}

/// Every guest names its node, so that all runs of a story must end alike.
pub(super) fn stories() -> Vec<Story> {
    let story = |name, before: &str, wanted: &str, goal| Story {
        name,
        before: (!before.is_empty()).then(|| fleet(before)),
        wanted: fleet(wanted),
        goal,
    };
    let seed = |command: &str| format!("user_data: {{runcmd: [{command}]}}");
    let container = "$CT, node: pve1, net0: {bridge: vmbr0}, mp0: {size: 1G, mp: /a}";
    let vm = format!("clone: debian-13, node: pve1, storage: local-lvm, scsi1: 1G, {}", seed("date"));
    let two = format!("vm: {{{vm}}}\nct: {{{container}, mp1: {{size: 1G, mp: /b}}}}");
    let managed = format!("ostemplate: '{OSTEMPLATE}', storage: shared, ha: true");
    let mut rebuild = Goal::rebuild();
    rebuild.outdated_only = true;
    vec![
        story(
            "create",
            "",
            &format!(
                "vm: {{image: '{IMAGE}', node: pve1, storage: local-lvm, scsi0: {{size: 5G}}, pool: p, {}}}
                 ct: {{{container}, password: hunter22, pool: p, after: vm}}",
                seed("date")
            ),
            Goal::apply(),
        ),
        story(
            "clone",
            "",
            "base: {node: pve1, scsi0: 'local-lvm:1', net0: {bridge: vmbr0}, cipassword: inherited, template: true}
             far: {clone: base, node: pve2, cipassword: hunter22, scsi1: 1G, ha: true, spread: g}
             near: {clone: debian-13, node: pve3, storage: local-lvm, net0: {tag: 5}, ha: true, spread: g}",
            Goal::apply(),
        ),
        story(
            "update",
            &two,
            &format!(
                "vm: {{cores: 2, net0: {{tag: 5}}, unset: [scsi1], scsi2: 'local-lvm:2', scsi0: {{size: 9G}}, {}}}
                 ct: {{net0: {{tag: 5}}, unset: [mp1], mp0: {{storage: shared}}, mp2: 'local-lvm:1,mp=/c'}}",
                seed("uptime")
            ),
            with_leave("restart migrate delete-disks"),
        ),
        story(
            "migrate",
            &format!("{two}\nha: {{{managed}, node: pve1}}"),
            &format!(
                "vm: {{node: pve2, scsi1: {{storage: shared}}}}\nct: {{node: pve3}}\nha: {{{managed}, node: pve2, features: nesting=1}}"
            ),
            with_leave("restart migrate"),
        ),
        story(
            "rebuild",
            &format!(
                "base: {{$CT, node: pve1, template: true}}\nvm: {{{vm}}}\nct: {{clone: base, node: pve1, mp0: {{size: 1G, mp: /a}}}}"
            ),
            &format!("base: {{template: true}}\nvm: {{image: '{IMAGE}'}}\nct: {{$CT, password: hunter22}}"),
            rebuild,
        ),
        story(
            "destroy",
            &format!("{two}\nha: {{{managed}, node: pve2}}"),
            "vm: {cores: 1}\nct: {after: vm}\nha: {ha: true}",
            Goal::destroy(),
        ),
    ]
}
