//! The data sources.

mod cluster;
mod guests;

use drover_schema::GuestKind;

use crate::call::Call;
use crate::problem::Outcome;
use crate::schema::Block;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Guests(GuestKind),
    Vm,
    Nodes,
    Datastores,
    File,
    Version,
}

impl Source {
    pub(crate) fn schema(self) -> Block {
        match self {
            Self::Guests(kind) => guests::list_schema(kind),
            Self::Vm => guests::vm_schema(),
            Self::Nodes => cluster::nodes_schema(),
            Self::Datastores => cluster::datastores_schema(),
            Self::File => cluster::file_schema(),
            Self::Version => cluster::version_schema(),
        }
    }

    pub(crate) async fn read(self, call: &Call<'_>, config: Value) -> Outcome<Value> {
        match self {
            Self::Guests(kind) => guests::list(call, kind, config).await,
            Self::Vm => guests::vm(call, &config).await,
            Self::Nodes => cluster::nodes(call).await,
            Self::Datastores => cluster::datastores(call, config).await,
            Self::File => cluster::file(call, config).await,
            Self::Version => cluster::version(call).await,
        }
    }
}
