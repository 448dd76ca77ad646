//! Sending a migrating guest's local volumes, and then its config, to the other node.

use std::collections::BTreeMap;

use drover_schema::{GuestKind, check_format};

use crate::api::guest::{by_kind, renaming};
use crate::call::Call;
use crate::cluster::{Config, GIB, StorageKind};
use crate::options;
use crate::refusal::{Outcome, Refusal, fail};
use crate::volumes::NewVolume;

/// One storage for all, `source:target` pairs, or `1` for the same names.
#[derive(Default)]
pub(super) struct StorageMap {
    pairs: BTreeMap<String, String>,
    fallback: Option<String>,
}

impl StorageMap {
    pub(super) fn parameter(kind: GuestKind) -> &'static str {
        by_kind(kind, "targetstorage", "target-storage")
    }

    pub(super) fn of(call: &Call, kind: GuestKind) -> Outcome<Self> {
        let (mut map, name) = (Self::default(), Self::parameter(kind));
        let refuse = |reason: String| Err(Refusal::parameter(name, format!("failed to parse storage map: {reason}")));
        for entry in options::list(call.params.given(name).filter(|text| *text != "1").unwrap_or_default()) {
            if let Some(invalid) = entry.splitn(2, ':').find_map(|id| check_format("pve-storage-id", id).err()) {
                return refuse(format!("entry '{entry}' contains invalid ID - {invalid}"));
            }
            match entry.split_once(':') {
                Some((source, target)) if map.pairs.insert(source.to_owned(), target.to_owned()).is_some() => {
                    return refuse(format!("duplicate mapping for source '{source}'"));
                }
                None if map.fallback.replace(entry.clone()).is_some() => {
                    return refuse("default target ID can only be provided once".to_owned());
                }
                _ => {}
            }
        }
        Ok(map)
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = &str> {
        self.pairs.values().chain(&self.fallback).map(String::as_str)
    }

    pub(super) fn target<'a>(&'a self, source: &'a str) -> &'a str {
        self.pairs.get(source).or(self.fallback.as_ref()).map_or(source, String::as_str)
    }
}

pub(super) struct Transfer<'a> {
    here: &'a Call,
    /// The same worker, acting on the target node.
    pub(super) there: Call,
    kind: GuestKind,
    map: StorageMap,
    /// The id that each volume has on the target.
    sent: BTreeMap<String, String>,
}

impl<'a> Transfer<'a> {
    pub(super) fn new(here: &'a Call, kind: GuestKind) -> Outcome<Self> {
        let mut there = here.clone();
        here.params.text("target").clone_into(&mut there.node);
        Ok(Self { here, there, kind, map: StorageMap::of(here, kind)?, sent: BTreeMap::new() })
    }

    /// A volume that is streamed keeps its name if that is free, and must if the name tells what it is. One that QEMU
    /// mirrors gets the next one.
    pub(super) async fn send(&mut self, volume: &str, is_streamed: bool) -> Outcome {
        let (owner, (storage, from, name)) = (self.here.vmid(), self.here.scope().parse_volume(volume)?);
        let storage = self.map.target(storage);
        let (size, to) = {
            let scope = self.here.scope();
            (scope.volume_size(volume)?, scope.storage_on(&self.there.node, storage)?.kind)
        };
        let is_supported = to.supports_format(name.format());
        if is_streamed && (!is_supported || (from == StorageKind::ZfsPool) != (to == StorageKind::ZfsPool)) {
            fail!(
                "storage migration for '{volume}' to storage '{storage}' failed - cannot migrate from storage type \
                 '{}' to '{}'",
                from.as_str(),
                to.as_str()
            );
        }
        let format = if is_supported { name.format() } else { "raw" };
        let new = NewVolume { storage, owner, format, size, is_cloud_init: false };
        let mut copy = self.there.allocate(new, &mut Vec::new()).await?;
        let stem = name.file.split('.').next().unwrap_or_default();
        let namesake = renaming::id_with_stem(&self.there.scope(), &copy, owner, stem)?;
        let is_free = self.there.scope().volume(&self.there.node, &namesake).is_none();
        if !is_free && (stem.ends_with("-cloudinit") || stem.contains("-state-")) {
            self.there.discard(&[copy]).await;
            super::log(self.here, &format!("[{}] volume '{namesake}' already exists", self.there.node));
            fail!("storage migration for '{volume}' to storage '{storage}' failed - command failed: exit code 255");
        }
        {
            let mut scope = self.there.scope();
            if is_streamed && is_free {
                renaming::rename(&mut scope, &copy, &namesake)?;
                copy = namesake;
            }
            let used = scope.volume(&self.here.node, volume).map_or(0, |source| source.used);
            scope.volume_mut(&self.there.node, &copy).into_iter().for_each(|copy| copy.used = used);
        }
        self.sent.insert(volume.to_owned(), copy.clone());
        self.here.work((2.0 + size as f64 / GIB as f64).min(60.0)).await?;
        super::log(self.here, &format!("volume '{volume}' is '{copy}' on the target"));
        Ok(())
    }

    /// A container's copies are only pointed out.
    pub(super) async fn take_back(&self) {
        if self.kind == GuestKind::Qemu {
            return self.there.discard(&self.sent.values().cloned().collect::<Vec<_>>()).await;
        }
        for copy in self.sent.values() {
            self.here.scope().cut_short += 1;
            super::log(self.here, &format!("ERROR: found stale volume copy '{copy}' on node '{}'", self.there.node));
        }
    }

    pub(super) fn arrive(&self, mut config: Config) -> Outcome {
        config.rename_volumes(self.kind, &self.sent);
        let vmid = self.here.vmid();
        // First, so that a config which cannot be written stays where its volumes are.
        self.here.scope().write_config(self.kind, vmid, &config)?;
        let mut scope = self.there.scope();
        // A running VM writes until the last moment, so the copies are whole only now.
        for (volume, copy) in &self.sent {
            let source = scope.volume(&self.here.node, volume).cloned();
            if let Some((source, copy)) = source.zip(scope.volume_mut(&self.there.node, copy)) {
                (copy.content, copy.snapshots) = (source.content, source.snapshots);
            }
        }
        scope.move_guest(vmid, &self.there.node);
        self.here.commit();
        scope.write_config(self.kind, vmid, &config)
    }

    pub(super) async fn free_sources(&self) -> Outcome {
        for volume in self.sent.keys() {
            let freed = self.here.free(volume).await;
            freed.map_err(|refusal| refusal.after(&format!("removing local copy of '{volume}' failed -")))?;
        }
        Ok(())
    }
}
