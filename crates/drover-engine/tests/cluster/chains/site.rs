//! The cluster on which a chain runs, and what its administrator does there by hand.

use drover_api::Credentials;
use drover_engine::{Engine, inventory};
use drover_fleet::ExistingGuest;
use drover_plan::{Action, Goal, Mark};
use drover_schema::{GuestKind, Release};
use fastrand::Rng;
use serde_json::Value;

use super::promises::{Verdict, ensure, errors};
use super::view::{View, parts};
use crate::lab::{Lab, changes};

pub(super) const VMID: u32 = 100;
pub(super) const STORAGES: [&str; 3] = ["local-lvm", "shared", "tank"];
pub(super) const DISCS: [&str; 3] = ["local:iso/a.iso", "local:iso/b.iso", "none"];

const SCENE: &str = "
format: 1
nodes: [{name: pve1, cpus: 32, memory: 128G, bridges: [vmbr0, vmbr1]}]
storages:
  - id: local
    type: dir
    content: [iso, vztmpl, import, snippets]
    files:
      - {name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M}
      - {name: import/debian-13-genericcloud-amd64.qcow2, size: 320M, disk: 3G}
      - {name: iso/a.iso, size: 600M}
      - {name: iso/b.iso, size: 700M}
      - {name: snippets/a, size: 1K}
      - {name: snippets/b, size: 1K}
  - {id: local-lvm, type: lvmthin, size: 8T}
  - {id: shared, type: nfs, content: [images, rootdir], size: 8T}
  - {id: tank, type: zfspool, size: 8T}
mappings:
  - type: pci
    id: gpu
    map:
      - id=10de:2684,node=pve1,path=0000:01:00
      - id=10de:2684,node=pve1,path=0000:02:00
      - id=10de:2684,node=pve1,path=0000:03:00
  - {type: usb, id: stick, map: ['id=10c4:ea60,node=pve1']}
  - {type: dir, id: media, map: ['node=pve1,path=/srv/media']}
";

pub(super) struct Site {
    pub(super) lab: Lab,
    kind: GuestKind,
}

impl Site {
    pub(super) async fn new(kind: GuestKind, release: Release, seed: u64) -> Self {
        let mut lab = Lab::with(Some(SCENE), |settings| (settings.release, settings.seed) = (release, seed)).await;
        // Some options are closed to every token.
        lab.engine = Engine::new(lab.client(Credentials::password("root@pam", &lab.sim.password()).unwrap()));
        Self { lab, kind }
    }

    async fn call(&self, method: &str, below: &str, parameters: &[(&str, &str)]) -> Result<Value, String> {
        let path = format!("/nodes/pve1/{}/{VMID}/{below}", self.kind);
        self.lab.sim.call(method, &path, parameters).await.map_err(|refusal| format!("{below}: {refusal:?}"))
    }

    pub(super) async fn view(&self) -> View {
        let mut view = View { volumes: self.lab.sim.volumes(), ..View::default() };
        view.volumes.retain(|volume| volume.owner == Some(VMID) && !volume.volid.contains("cloudinit"));
        let Ok(Value::Array(rows)) = self.call("GET", "pending", &[]).await else { return view };
        (view.exists, view.is_running) = (true, self.lab.is_running(VMID).await);
        for row in rows.iter().filter(|row| row["key"] != "digest" && row["key"] != "cloudinit") {
            let key = row["key"].as_str().unwrap();
            let [active, pending] = ["value", "pending"].map(|field| {
                let text = row.get(field).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
                text.map(|text| (key.to_owned(), parts(self.kind, key, &text)))
            });
            let is_deleted = row.get("delete").is_some();
            view.pending.extend((is_deleted || pending.is_some()).then(|| key.to_owned()));
            view.next.extend(pending.or(active.clone()).filter(|_| !is_deleted));
            view.active.extend(active);
        }
        view
    }

    /// Writes to every disk, and now and then stops or starts the guest. Says what it did to its power.
    pub(super) async fn act_by_hand(&self, random: &mut Rng) -> Result<Option<String>, String> {
        let view = self.view().await;
        for key in view.active.keys().filter(|key| view.active_disk(key).is_some()) {
            self.lab.sim.write_to(VMID, key).unwrap();
        }
        let verbs: &[&str] = match (view.is_running, random.u8(..12)) {
            (true, 0) => &["stop"],
            (true, 1) => &["stop", "start"],
            (false, 0..4) if view.exists => &["start"],
            _ => return Ok(None),
        };
        for verb in verbs {
            self.call("POST", &format!("status/{verb}"), &[]).await?;
        }
        Ok(Some(format!("by hand: {verbs:?}")))
    }

    /// Takes the guest out of its fleet, and into another by its export.
    pub(super) async fn export_and_adopt(&self) -> Verdict {
        let notes = Mark::notes(&self.lab.config(VMID).await["description"]);
        let unmark = if notes.is_empty() { ("delete", "description") } else { ("description", notes.as_str()) };
        self.call("PUT", "config", &[unmark]).await?;
        let (_, definition) = inventory::definitions(self.lab.engine.client(), &[]).await.unwrap().remove(0);
        let mut guest = ExistingGuest::new(self.kind, VMID, "pve1".to_owned());
        guest.options = definition.unwrap().options;
        let yaml = drover_fleet::export(Some("heir"), &[guest]).yaml;
        ensure!(!yaml.contains("raw:") && !yaml.contains("would refuse"), "the export falls back:\n{yaml}");

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &yaml).unwrap();
        let loaded = drover_fleet::load(file.path(), &Default::default());
        ensure!(loaded.diagnostics.is_empty(), "the export does not load: {:?}\n{yaml}", loaded.diagnostics);
        let (wanted, mut before) = (loaded.wanted.unwrap(), self.view().await);
        let adoption = self.lab.plan_for(&wanted, &Goal::adopt()).await;
        let is_adopted = adoption.guests[0].action == Action::Adopt && self.lab.run(&adoption).await.is_success();
        ensure!(is_adopted, "the export is not adopted: {:?}\n{yaml}", errors(&adoption));
        let mut after = self.view().await;
        for view in [&mut before, &mut after] {
            for options in [&mut view.active, &mut view.next] {
                options.remove("tags");
                options.retain(|_, parts| parts.values().any(|value| !value.is_empty()));
            }
        }
        ensure!(before == after, "adopting changed the guest:\n{before:?}\n{after:?}");
        let plan = self.lab.plan(&wanted).await;
        let is_settled = !plan.has_errors() && !plan.has_work() && plan.guests[0].misplaced.is_empty();
        ensure!(is_settled, "the export differs: {:?} {:?}\n{yaml}", changes(&plan), errors(&plan));
        Ok(())
    }
}
