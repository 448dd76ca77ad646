//! Configs that ask more than their node and its storages have. Proxmox stores them, and fails later.

use drover_schema::GuestKind;

use crate::config::Config;
use crate::placement::memory;
use crate::snapshot::View;
use crate::supplies::missing_file;
use crate::target::Target;
use crate::{Change, Diagnostic, Severity, Sourced};

struct Inspection<'a> {
    view: &'a View<'a>,
    target: &'a Target,
    config: &'a Config,
    changes: &'a [Change],
}

/// What is wrong with the config that these changes lead to. It is an error only if the run `starts` the guest.
pub(crate) fn problems(
    view: &View,
    target: &Target,
    config: &Config,
    changes: &[Change],
    starts: bool,
) -> Vec<Diagnostic> {
    let inspection = Inspection { view, target, config, changes };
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
    /// The error, if one of these options is being changed.
    fn obstacle(&self, options: &[&str], why: String, help: &str) -> Option<Diagnostic> {
        let changed = options.iter().filter(|option| self.changes.iter().any(|change| change.option == **option));
        let origin = changed.filter_map(|option| self.target.settings.origin_of(option)).next()?;
        Some(Diagnostic::error("would-not-start", "the VM will not start").at(origin, why).help(help))
    }

    fn cpus(&self) -> Option<Diagnostic> {
        let count = |key| self.config.get(key).map_or(Some(1), |text| text.parse::<u64>().ok());
        let (wanted, node) = (count("sockets")?.checked_mul(count("cores")?)?, &self.target.node);
        let most = self.view.snapshot.hardware.get(node)?.cpus.filter(|&most| 0 < most && most < wanted)?;
        let why = format!("it would have {wanted} CPUs, and {node} has {most}");
        self.obstacle(&["cores", "sockets"], why, &format!("`sockets` times `cores` may be {most} at most"))
    }

    fn snippets(&self) -> Option<Diagnostic> {
        let setting =
            self.target.settings.get("cicustom").filter(|_| self.changes.iter().any(|it| it.option == "cicustom"))?;
        let file = |(name, volume): (&str, &str)| Sourced::new(volume.to_owned(), setting.origin_of(name));
        setting.properties.iter().find_map(|pair| missing_file(self.view, self.target, &file(pair)))
    }

    fn memory(&self) -> Option<Diagnostic> {
        let (wanted, node) = (memory(self.config.get("memory")), &self.target.node);
        let most = self.view.snapshot.hardware.get(node)?.memory.filter(|&most| 0 < most && most < wanted)?;
        let why = format!("this is {}G, and {node} has {}G", wanted >> 30, most >> 30);
        let problem = self.obstacle(&["memory"], why, "a number with no unit counts MiB")?;
        let summary = "the guest would have more memory than its node".to_owned();
        Some(Diagnostic { severity: Severity::Warning, code: "much-memory", summary, ..problem })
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
