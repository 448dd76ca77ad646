//! `drover clusters`. It changes only this machine's file, and dials no cluster.

use drover_plan::Diagnostic;

use crate::advice;
use crate::arguments::ClustersCommand;
use crate::context::Context;
use crate::failure::Failure;
use crate::saved::Saved;
use crate::view::{self, ClusterRow};

/// Each action ends by listing what is saved now.
pub(super) async fn run(action: Option<ClustersCommand>, context: &Context) -> Result<(), Failure> {
    let saved = Saved::load(context)?;
    let saved = match action {
        None | Some(ClustersCommand::List) => saved,
        Some(ClustersCommand::Default { name, .. }) => Saved::update(|saved| {
            saved.get(&name)?;
            saved.default = Some(name);
            Ok(())
        })?,
        Some(ClustersCommand::Forget { name, consent }) => {
            let token = saved.get(&name)?.token.as_ref();
            context.confirm(consent, &format!("Forget the cluster {name} and its login?")).await?;
            let rest = Saved::update(|saved| {
                saved.clusters.remove(&name);
                // No other takes its place, or the next command would go to a cluster that nobody chose.
                saved.default.take_if(|default| *default == name);
                Ok(())
            })?;
            token.and_then(advice::revocation).into_iter().for_each(|note| context.remark(note));
            rest
        }
    };
    if saved.clusters.is_empty() {
        context.remark(Diagnostic::note("no-clusters", "no cluster is saved; `drover login URL` saves one"));
    }
    let rows: Vec<_> = saved.clusters.iter().map(|(name, cluster)| ClusterRow::new(name, cluster, &saved)).collect();
    context.print(rows.as_slice(), view::cluster_table)
}
