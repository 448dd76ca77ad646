//! The part of Terraform's plugin protocol 6 that we use. Only the field numbers matter on the wire.
#![allow(missing_docs, reason = "the fields are the protocol's")]

use std::collections::BTreeMap;

use prost::Message;

/// A value, in either encoding.
#[derive(Clone, PartialEq, Message)]
pub struct Encoded {
    #[prost(bytes, tag = "1")]
    pub msgpack: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub json: Vec<u8>,
}

/// An error (1) or a warning (2).
#[derive(Clone, PartialEq, Message)]
pub struct Diagnostic {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub summary: String,
    #[prost(string, tag = "3")]
    pub detail: String,
    #[prost(message, optional, tag = "4")]
    pub attribute: Option<AttributePath>,
}

/// A place in a resource.
#[derive(Clone, PartialEq, Message)]
pub struct AttributePath {
    #[prost(message, repeated, tag = "1")]
    pub steps: Vec<Step>,
}

/// One step to it, by either field.
#[derive(Clone, PartialEq, Message)]
pub struct Step {
    #[prost(string, optional, tag = "1")]
    pub name: Option<String>,
    #[prost(int64, optional, tag = "3")]
    pub index: Option<i64>,
}

/// A state as Terraform has stored it.
#[derive(Clone, PartialEq, Message)]
pub struct StoredState {
    #[prost(bytes, tag = "1")]
    pub json: Vec<u8>,
}

/// A type. Its version is always 0, which is not sent.
#[derive(Clone, PartialEq, Message)]
pub struct Schema {
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
}

/// What may be written in a block.
#[derive(Clone, PartialEq, Message)]
pub struct Block {
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "3")]
    pub blocks: Vec<NestedBlock>,
    #[prost(bool, tag = "6")]
    pub deprecated: bool,
}

/// An argument or a result. It has a `kind`, as JSON, or is `nested`.
#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes, tag = "2")]
    pub kind: Vec<u8>,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(bool, tag = "5")]
    pub optional: bool,
    #[prost(bool, tag = "6")]
    pub computed: bool,
    #[prost(bool, tag = "7")]
    pub sensitive: bool,
    #[prost(bool, tag = "9")]
    pub deprecated: bool,
    #[prost(message, optional, tag = "10")]
    pub nested: Option<Object>,
}

/// A block in a block.
#[derive(Clone, PartialEq, Message)]
pub struct NestedBlock {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub block: Option<Block>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
    #[prost(int64, tag = "5")]
    pub most: i64,
}

/// One object (1), or a list of them (2).
#[derive(Clone, PartialEq, Message)]
pub struct Object {
    #[prost(message, repeated, tag = "1")]
    pub attributes: Vec<Attribute>,
    #[prost(int32, tag = "3")]
    pub nesting: i32,
}

/// The optional calls that we answer.
#[derive(Clone, PartialEq, Message)]
pub struct Capabilities {
    #[prost(bool, tag = "1")]
    pub plan_destroy: bool,
    #[prost(bool, tag = "3")]
    pub move_resource_state: bool,
}

/// The answer to `GetProviderSchema`.
#[derive(Clone, PartialEq, Message)]
pub struct Schemas {
    #[prost(message, optional, tag = "1")]
    pub provider: Option<Schema>,
    #[prost(btree_map = "string, message", tag = "2")]
    pub resources: BTreeMap<String, Schema>,
    #[prost(btree_map = "string, message", tag = "3")]
    pub data_sources: BTreeMap<String, Schema>,
    #[prost(message, optional, tag = "6")]
    pub capabilities: Option<Capabilities>,
}

/// `ValidateProviderConfig`.
#[derive(Clone, PartialEq, Message)]
pub struct ProviderValidation {
    #[prost(message, optional, tag = "1")]
    pub config: Option<Encoded>,
}

/// Its answer.
#[derive(Clone, PartialEq, Message)]
pub struct ProviderVerdict {
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

/// `ValidateResourceConfig`, `ValidateDataResourceConfig` and `ReadDataSource`; and `ConfigureProvider`, which has a version for the name.
#[derive(Clone, PartialEq, Message)]
pub struct Configuration {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub config: Option<Encoded>,
}

/// The answer to a validation, and to `ConfigureProvider`.
#[derive(Clone, PartialEq, Message)]
pub struct Verdict {
    #[prost(message, repeated, tag = "1")]
    pub diagnostics: Vec<Diagnostic>,
}

/// `UpgradeResourceState`.
#[derive(Clone, PartialEq, Message)]
pub struct Upgrade {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int64, tag = "2")]
    pub version: i64,
    #[prost(message, optional, tag = "3")]
    pub stored: Option<StoredState>,
}

/// The answer to an upgrade, a move, and a read of either kind.
#[derive(Clone, PartialEq, Message)]
pub struct State {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes, tag = "3")]
    pub private: Vec<u8>,
}

/// `ReadResource`.
#[derive(Clone, PartialEq, Message)]
pub struct Read {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub state: Option<Encoded>,
    #[prost(bytes, tag = "3")]
    pub private: Vec<u8>,
}

/// `PlanResourceChange` and `ApplyResourceChange`.
#[derive(Clone, PartialEq, Message)]
pub struct Change {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub prior: Option<Encoded>,
    #[prost(message, optional, tag = "3")]
    pub planned: Option<Encoded>,
    #[prost(message, optional, tag = "4")]
    pub config: Option<Encoded>,
    #[prost(bytes, tag = "5")]
    pub private: Vec<u8>,
}

/// The answer to the first.
#[derive(Clone, PartialEq, Message)]
pub struct Planned {
    #[prost(message, optional, tag = "1")]
    pub planned: Option<Encoded>,
    #[prost(message, repeated, tag = "2")]
    pub replaces: Vec<AttributePath>,
    #[prost(bytes, tag = "3")]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = "5")]
    pub is_legacy: bool,
}

/// The answer to the second.
#[derive(Clone, PartialEq, Message)]
pub struct Applied {
    #[prost(message, optional, tag = "1")]
    pub state: Option<Encoded>,
    #[prost(bytes, tag = "2")]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = "4")]
    pub is_legacy: bool,
}

/// `ImportResourceState`.
#[derive(Clone, PartialEq, Message)]
pub struct Import {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub id: String,
}

/// Its answer.
#[derive(Clone, PartialEq, Message)]
pub struct Imported {
    #[prost(message, repeated, tag = "1")]
    pub resources: Vec<Read>,
    #[prost(message, repeated, tag = "2")]
    pub diagnostics: Vec<Diagnostic>,
}

/// `MoveResourceState`.
#[derive(Clone, PartialEq, Message)]
pub struct Move {
    #[prost(string, tag = "2")]
    pub source: String,
    #[prost(int64, tag = "3")]
    pub version: i64,
    #[prost(message, optional, tag = "4")]
    pub stored: Option<StoredState>,
    #[prost(string, tag = "5")]
    pub target: String,
    #[prost(bytes, tag = "6")]
    pub private: Vec<u8>,
}

/// The answer to a health check: 1 is serving.
#[derive(Clone, PartialEq, Message)]
pub struct Health {
    #[prost(int32, tag = "1")]
    pub status: i32,
}
