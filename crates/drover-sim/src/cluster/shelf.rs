//! The volumes in one place, indexed so that work on one guest does not cost in proportion to all of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, Serializer};

use super::{Content, Vmid, Volume, VolumeName};

#[derive(Default, Deserialize)]
#[serde(from = "BTreeMap<String, Volume>")]
pub(crate) struct Shelf {
    volumes: BTreeMap<String, Volume>,
    by_owner: BTreeSet<(Option<Vmid>, String)>,
    /// The sums of `size` and `used`, without the lent volume's.
    totals: (u128, u128),
    /// The volume last handed out to be changed.
    lent: Option<String>,
}

fn owner_key(name: &str) -> (Option<Vmid>, String) {
    (VolumeName::parse(name).and_then(|name| name.owner), name.to_owned())
}

impl Shelf {
    pub(crate) fn get(&self, name: &str) -> Option<&Volume> {
        self.volumes.get(name)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&String, &Volume)> {
        self.volumes.iter()
    }

    pub(crate) fn owned_by(&self, vmid: Vmid) -> impl Iterator<Item = (&String, &Volume)> {
        let owned = self.by_owner.range((Some(vmid), String::new())..).take_while(move |(it, _)| *it == Some(vmid));
        owned.filter_map(|(_, name)| self.volumes.get_key_value(name))
    }

    /// A clone names its base's owner and file, but not what that base rests on in its turn.
    pub(crate) fn has_clones_of(&self, base: &str) -> bool {
        let parts: Vec<&str> = base.split('/').collect();
        let prefix = match parts.as_slice() {
            [.., folder, file] if folder.parse::<Vmid>().is_ok() => format!("{folder}/{file}/"),
            [.., name] => format!("{name}/"),
            [] => return false,
        };
        self.volumes.range(prefix.clone()..).next().is_some_and(|(name, _)| name.starts_with(&prefix))
    }

    /// The sums of `size` and `used`.
    pub(super) fn totals(&self) -> (u128, u128) {
        let lent = self.lent.as_deref().and_then(|name| self.get(name));
        let (size, used) = lent.map_or((0, 0), |volume| (volume.size, volume.used));
        (self.totals.0 + u128::from(size), self.totals.1 + u128::from(used))
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Volume> {
        (self.totals, self.lent) = (self.totals(), None);
        let volume = self.volumes.get_mut(name)?;
        self.totals = (self.totals.0 - u128::from(volume.size), self.totals.1 - u128::from(volume.used));
        self.lent = Some(name.to_owned());
        Some(volume)
    }

    pub(super) fn contents_mut(&mut self) -> impl Iterator<Item = &mut Content> {
        self.volumes.values_mut().map(|volume| &mut volume.content)
    }

    pub(crate) fn insert(&mut self, name: String, volume: Volume) {
        // Lending a volume that it replaces takes that one out of the sums.
        self.get_mut(&name);
        self.by_owner.insert(owner_key(&name));
        self.lent = Some(name.clone());
        self.volumes.insert(name, volume);
    }

    pub(crate) fn remove(&mut self, name: &str) -> Option<Volume> {
        self.get_mut(name)?;
        self.by_owner.remove(&owner_key(name));
        self.lent = None;
        self.volumes.remove(name)
    }

    pub(super) fn drop_provisional(&mut self) {
        let mut volumes = std::mem::take(&mut self.volumes);
        volumes.retain(|_, volume| !volume.provisional);
        *self = volumes.into();
    }
}

impl Extend<(String, Volume)> for Shelf {
    fn extend<T: IntoIterator<Item = (String, Volume)>>(&mut self, volumes: T) {
        volumes.into_iter().for_each(|(name, volume)| self.insert(name, volume));
    }
}

impl From<BTreeMap<String, Volume>> for Shelf {
    fn from(volumes: BTreeMap<String, Volume>) -> Self {
        let mut shelf = Self::default();
        shelf.extend(volumes);
        shelf
    }
}

impl Serialize for Shelf {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.volumes.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sums_and_the_index_follow_every_change() {
        let (mut shelf, mut random) = (Shelf::default(), fastrand::Rng::with_seed(1));
        for _ in 0..500 {
            let name = format!("vm-{}-disk-{}", random.u32(100..103), random.u32(..3));
            match random.u8(..3) {
                0 => shelf.insert(name, Volume { size: random.u64(..), ..Volume::default() }),
                1 => drop(shelf.remove(&name)),
                _ => drop(shelf.get_mut(&name).map(|volume| volume.size = random.u64(..))),
            }
            assert_eq!(shelf.totals().0, shelf.iter().map(|(_, volume)| u128::from(volume.size)).sum());
            assert_eq!(shelf.owned_by(101).count(), shelf.iter().filter(|(name, _)| name.contains("101")).count());
        }
    }
}
