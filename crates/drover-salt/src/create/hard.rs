//! `--hard`: which guests a map does not name.

use std::collections::HashSet;

use drover_engine::inventory::Guest;
use drover_plan::Diagnostic;

use crate::Host;
use crate::actions::Named;
use crate::reader::Reader;
use crate::recipe::Recipe;
use crate::session::{Session, Site};

impl<H: Host> Session<'_, H> {
    /// The recipes of the whole map. Whatever cannot be read might have named a guest, and so is an error.
    pub(super) fn whole_map(&self) -> Option<Vec<Recipe>> {
        let (map, mut reader) = (self.map?, Reader::default());
        let gap = Diagnostic::error("hard-map", "`--hard` needs the whole map, and an `include` has matched no file");
        reader.problems.extend(map.has_gaps.then_some(gap));
        let mut recipes = Vec::new();
        for entry in &map.entries {
            match self.config.machine(&entry.profile, &entry.name, &entry.overrides) {
                Ok(machine) if machine.provider.is_proxmox() => recipes.extend(Recipe::read(&machine, &mut reader)),
                Ok(_) => {}
                Err(problem) => reader.problems.push(problem),
            }
        }
        reader.problems.retain(Diagnostic::is_error);
        self.check(reader.problems).map(|()| recipes)
    }
}

/// The guests that no recipe names or clones from.
pub(super) fn unmapped<'s>(site: &'s Site, recipes: &[Recipe]) -> Vec<Named<'s>> {
    let named = recipes.iter().flat_map(|recipe| &recipe.name).flat_map(|name| site.called(&name.value));
    let sources = recipes.iter().filter_map(|recipe| Some(recipe.source.as_ref()?.value));
    let kept: HashSet<u32> = named.map(|guest| guest.vmid).chain(sources).collect();
    let is_doomed = |guest: &&Guest| guest.name.is_some() && !kept.contains(&guest.vmid);
    site.listing.items.iter().filter(is_doomed).map(|guest| (site.key(guest), guest)).collect()
}
