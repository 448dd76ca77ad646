//! What a check works with, and the clearing up after it.

use serde_json::Value;

use crate::drover::{Checked, Drover, Ended, Finding, expect, items, text};
use crate::site::Site;

/// The fleet's name, and how the name of each guest that a check makes begins.
pub(crate) const NAME: &str = "drover-test";
const POOL_COMMENT: &str = "Made by drover's checks, which also remove it";

pub(crate) struct Bench<'a> {
    pub(crate) drover: &'a Drover,
    pub(crate) site: Site,
}

impl Bench<'_> {
    /// Refuses a corner that anything else is in, clears up after a run that was killed, and makes the pool.
    pub(crate) fn claim(&self) -> Checked {
        let Site { pool, vmids, .. } = &self.site;
        if let Some(stranger) = self.guests()?.iter().find(|guest| !self.is_ours(guest)) {
            let (vmid, first, last) = (&stranger["vmid"], vmids.start(), vmids.end());
            return Err(Finding::Failed(format!(
                "guest {vmid} is in the pool `{pool}` or among the ids {first}-{last}, and is none of these checks'; \
                 set DROVER_TEST_POOL and DROVER_TEST_VMIDS to ones that are unused"
            )));
        }
        self.clear()?;
        if self.drover.try_api(&format!("GET /pools/{pool}"), &[]).code != Some(0) {
            self.drover.api("POST /pools", &[&format!("poolid={pool}"), &format!("comment={POOL_COMMENT}")])?;
        }
        Ok(())
    }

    /// Removes the pool, unless it is the user's own.
    pub(crate) fn release(&self) -> Checked {
        let path = format!("/pools/{}", self.site.pool);
        if self.drover.api(&format!("GET {path}"), &[])?["comment"] == POOL_COMMENT {
            self.drover.api(&format!("DELETE {path}"), &[])?;
        }
        Ok(())
    }

    /// The guests in the pool or in the range.
    pub(crate) fn guests(&self) -> Checked<Vec<Value>> {
        let all = self.drover.run(&["list", "--live"]).exits(0)?.json;
        Ok(items(&all).filter(|it| it["pool"] == *self.site.pool || self.site.has_vmid(&it["vmid"])).cloned().collect())
    }

    fn is_ours(&self, guest: &Value) -> bool {
        guest["pool"] == *self.site.pool && self.site.has_vmid(&guest["vmid"]) && text(&guest["name"]).starts_with(NAME)
    }

    /// Removes the checks' guests by plain calls, so that it works even where `destroy` does not.
    pub(crate) fn clear(&self) -> Checked {
        let mut guests = self.guests()?;
        guests.sort_by_key(|guest| guest["template"] == true);
        for guest in guests.iter().filter(|guest| self.is_ours(guest)) {
            let path = format!("/nodes/{}/{}/{}", text(&guest["node"]), text(&guest["type"]), guest["vmid"]);
            if guest["status"] == "running" {
                self.drover.api(&format!("POST {path}/status/stop"), &[])?;
            }
            self.drover.api(&format!("DELETE {path}"), &[])?;
        }
        let left: Vec<String> = self.guests()?.iter().map(|guest| text(&guest["vmid"])).collect();
        expect("guests left behind", left, [""; 0])?;
        expect("volumes left behind", self.volumes()?, [""; 0])
    }

    pub(crate) fn volumes(&self) -> Checked<Vec<String>> {
        let content =
            self.drover.api(&format!("GET /nodes/{}/storage/{}/content", self.site.node, self.site.storage), &[])?;
        let is_disk = |row: &&Value| row["content"] != "backup" && self.site.has_vmid(&row["vmid"]);
        Ok(items(&content).filter(is_disk).map(|row| text(&row["volid"])).collect())
    }

    pub(crate) fn ostemplate(&self) -> Checked<&str> {
        self.site.ostemplate.as_deref().ok_or_else(|| Finding::NotRun("the node has no container template".to_owned()))
    }

    /// Writes a fleet file. Its profiles make small guests that need no hardware virtualisation and reach no network.
    pub(crate) fn fleet(&self, guests: &[&str]) {
        let Site { pool, vmids, node, storage, bridge, ostemplate, .. } = &self.site;
        let (first, last, ostemplate) = (vmids.start() + 10, vmids.end(), ostemplate.as_deref().unwrap_or_default());
        let guests: String = guests.iter().map(|guest| format!("  {NAME}-{guest}\n")).collect();
        self.drover.write_fleet(&format!(
            "fleet: {NAME}\nvmid_range: {first}-{last}\ndefaults: {{node: '{node}', pool: '{pool}'}}\nprofiles:\n  \
             vm: {{storage: '{storage}', kvm: 0, memory: 128, net0: {{bridge: '{bridge}', link_down: 1}}}}\n  \
             ct: {{storage: '{storage}', ostemplate: '{ostemplate}', memory: 256, features: nesting=1, \
             net0: {{bridge: '{bridge}', link_down: 1}}}}\nguests:\n{guests}"
        ));
    }

    /// Applies the fleet, checks that a second apply makes no write, and gives each guest's path.
    pub(crate) fn apply(&self, guests: &[&str]) -> Checked<Vec<String>> {
        self.fleet(guests);
        let first = self.drover.run(&["apply", "--yes"]).exits(0)?;
        self.expect_settled()?;
        let path = |it: &Value| format!("/nodes/{}/{}/{}", text(&it["node"]), text(&it["type"]), it["vmid"]);
        Ok(items(&first.json["report"]["guests"]).map(path).collect())
    }

    pub(crate) fn apply_one(&self, guest: &str) -> Checked<String> {
        self.apply(&[guest])?.pop().ok_or_else(|| Finding::Failed("the report names no guest".to_owned()))
    }

    pub(crate) fn expect_settled(&self) -> Checked {
        let again = self.drover.run(&["apply", "--yes"]).exits(0)?;
        expect("changes in a second apply", changes(&again), [""; 0])?;
        expect("writes in a second apply", again.writes(), 0)
    }

    /// The id of the `number`th guest that a check makes without a fleet file.
    pub(crate) fn spare_vmid(&self, number: u32) -> u32 {
        self.site.vmids.start() + number
    }

    /// Makes a guest by a plain call, and gives its path.
    pub(crate) fn by_hand(&self, kind: &str, options: &[&str]) -> Checked<String> {
        let (Site { pool, node, storage, .. }, vmid) = (&self.site, self.spare_vmid(0));
        let mut own = vec![format!("vmid={vmid}"), format!("pool={pool}")];
        own.extend(match kind {
            "qemu" => [format!("name={NAME}-base"), "kvm=0".to_owned(), "memory=128".to_owned()],
            _ => [
                format!("hostname={NAME}-base"),
                format!("ostemplate={}", self.ostemplate()?),
                format!("rootfs={storage}:4"),
            ],
        });
        own.extend((kind == "lxc").then(|| "unprivileged=1".to_owned()));
        let parameters: Vec<&str> = own.iter().map(String::as_str).chain(options.iter().copied()).collect();
        self.drover.api(&format!("POST /nodes/{node}/{kind}"), &parameters)?;
        Ok(format!("/nodes/{node}/{kind}/{vmid}"))
    }

    /// Clones a guest by a plain call, and gives the copy's path.
    pub(crate) fn copy_by_hand(&self, vm: &str) -> Checked<String> {
        let vmid = self.spare_vmid(1);
        let parameters = [format!("newid={vmid}"), format!("pool={}", self.site.pool), format!("name={NAME}-copy")];
        self.drover.api(&format!("POST {vm}/clone"), &parameters.each_ref().map(String::as_str))?;
        Ok(format!("/nodes/{}/qemu/{vmid}", self.site.node))
    }

    /// One option of a guest, or nothing if it is not set.
    pub(crate) fn option(&self, guest: &str, key: &str) -> Checked<String> {
        Ok(text(&self.drover.api(&format!("GET {guest}/config"), &[])?[key]))
    }

    pub(crate) fn status(&self, guest: &str) -> Checked<String> {
        Ok(text(&self.drover.api(&format!("GET {guest}/status/current"), &[])?["status"]))
    }
}

/// Each change of a command's plan, as `option[.property] effect`.
pub(crate) fn changes(ended: &Ended) -> Vec<String> {
    let changes = items(&ended.json["plan"]["guests"]).flat_map(|guest| items(&guest["changes"]));
    let line = |it: &Value| format!("{}.{} {}", text(&it["option"]), text(&it["property"]), text(&it["effect"]));
    changes.map(|change| line(change).replace(". ", " ")).collect()
}

/// The volume, or the model and MAC, with which a drive's or a VM's card's text begins.
pub(crate) fn head(option: &str) -> &str {
    option.split(',').next().unwrap_or_default()
}
