//! Configs that ask more than their node and its storages have. Proxmox stores them, and fails later.

use drover_schema::GuestKind;

use crate::config::Config;
use crate::sizing;
use crate::snapshot::View;
use crate::supplies::missing_file;
use crate::target::Target;
use crate::{Change, Diagnostic, Severity, Sourced};

struct Inspection<'a> {
    view: &'a View<'a>,
    target: &'a Target,
    config: &'a Config,
    changes: &'a [Change],
    starts: bool,
}

/// What is wrong with the config that these changes lead to. It is an error only if the run `starts` the guest.
pub(crate) fn problems(
    view: &View,
    target: &Target,
    config: &Config,
    changes: &[Change],
    starts: bool,
) -> Vec<Diagnostic> {
    let inspection = Inspection { view, target, config, changes, starts };
    let obstacles = match target.settings.kind {
        GuestKind::Qemu => {
            vec![inspection.cpus(), inspection.snippets()]
        }
        GuestKind::Lxc => Vec::new(),
    };
    let weighed = |problem| if starts { problem } else { Diagnostic { severity: Severity::Warning, ..problem } };
    obstacles.into_iter().flatten().map(weighed).chain(inspection.memory()).collect()
}

impl Inspection<'_> {
    fn is_changed(&self, option: &str) -> bool {
        self.changes.iter().any(|change| change.option == option)
    }

    fn cpus(&self) -> Option<Diagnostic> {
        let (wanted, node) = (sizing::cpus(|key| self.config.get(key))?, &self.target.node);
        let most = self.view.snapshot.hardware.get(node)?.cpus.filter(|&most| 0 < most && most < wanted)?;
        let why = format!("it would have {wanted} CPUs, and {node} has {most}");
        // A value that an earlier run left pending, or wrote to a stopped guest, counts once the guest starts.
        let at_stake = ["cores", "sockets"].into_iter().filter(|option| self.starts || self.is_changed(option));
        let origin = at_stake.filter_map(|option| self.target.settings.origin_of(option)).next()?;
        let problem = Diagnostic::error("would-not-start", "the VM will not start").at(origin, why);
        Some(problem.help(format!("`sockets` times `cores` may be {most} at most")))
    }

    fn snippets(&self) -> Option<Diagnostic> {
        let setting = self.target.settings.get("cicustom").filter(|_| self.starts || self.is_changed("cicustom"))?;
        let file = |(name, volume): (&str, &str)| Sourced::new(volume.to_owned(), setting.origin_of(name));
        setting.properties.iter().find_map(|pair| missing_file(self.view, self.target, &file(pair)))
    }

    fn memory(&self) -> Option<Diagnostic> {
        let (wanted, node) = (sizing::memory_bytes(self.config.get("memory")), &self.target.node);
        let most = self.view.snapshot.hardware.get(node)?.memory.filter(|&most| 0 < most && most < wanted)?;
        let why = format!("this is {}G, and {node} has {}G", wanted >> 30, most >> 30);
        let origin = self.target.settings.origin_of("memory").filter(|_| self.is_changed("memory"))?;
        let warning =
            Diagnostic::warning("much-memory", "the guest would have more memory than its node").at(origin, why);
        Some(warning.help("give it less, or another `node`"))
    }
}

/// The error for a container that is to become a template, and cannot.
pub(crate) fn unfit_template(view: &View, target: &Target, config: &Config) -> Option<Diagnostic> {
    let origin = target.settings.wants_template().filter(|_| target.settings.kind == GuestKind::Lxc)?;
    let storages = view.storages(&target.node).known()?;
    let is_unfit = |volume: &crate::volume::Volume| {
        !volume.is_disk() || storages.iter().any(|it| Some(&it.id) == volume.storage.as_ref() && it.is_thick())
    };
    let (slot, volume) = config.volumes(GuestKind::Lxc).into_iter().find(|(_, volume)| is_unfit(volume))?;
    let (why, help) = match volume.storage {
        Some(id) => (format!("its `{slot}` is on `{id}`, which is thick LVM"), "use another storage"),
        None => (format!("its `{slot}` is a path of the node"), "give that to the clones instead"),
    };
    Some(Diagnostic::error("unfit-template", "this container cannot become a template").at(origin, why).help(help))
}
