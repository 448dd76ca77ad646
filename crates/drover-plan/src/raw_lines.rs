//! A container's `lxc.*` lines. The API reads them and cannot write them, so what differs is left to a person.

use crate::draft::Draft;
use crate::settings::Settings;
use crate::snapshot::Place;
use crate::{Diagnostic, Difference};

pub(crate) fn compare(settings: &Settings, place: &Place, present: &[(String, String)], draft: &mut Draft) {
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut steps = Vec::new();
    let mut origin = None;
    for (key, wanted) in &settings.raw_lines {
        let stored: Vec<String> = present.iter().filter(|(name, _)| name == key).map(|(_, line)| words(line)).collect();
        let lines: Vec<String> = wanted.value.iter().map(|line| words(line)).collect();
        // Their order counts, so all from the first that differs are written anew.
        let alike = stored.iter().zip(&lines).take_while(|(a, b)| a == b).count();
        for line in stored.iter().skip(alike) {
            steps.push(format!("take out  {key}: {line}"));
            draft.plan.by_hand.push(Difference::new(key, Some(line), None));
        }
        for line in lines.iter().skip(alike) {
            steps.push(format!("add       {key}: {line}"));
            draft.plan.by_hand.push(Difference::new(key, None, Some(line)));
        }
        origin = origin.or((!steps.is_empty()).then_some(wanted.origin));
    }
    let Some(origin) = origin else { return };
    let help = format!("edit /etc/pve/lxc/{}.conf on {}, and restart the container:", place.vmid, place.node);
    let warning = Diagnostic::warning("raw-lines", "`lxc.*` lines have to be set by hand")
        .at(origin, "Proxmox's API cannot write these")
        .help([help].into_iter().chain(steps).collect::<Vec<_>>().join("\n"));
    draft.problems.push(warning);
}
