//! The `pveum` commands that grant a plan's privileges.

use std::collections::BTreeSet;

use drover_plan::{Grant, Privileges};
use sha2::{Digest, Sha256};

use super::text::escaped;
use crate::advice::{is_token_id, quoted};

/// Who gets the rights when the login is root's, which needs none.
const NEW_USER: &str = "drover@pve";

/// A shell script for a node. `holder` is a user or a token.
pub(crate) fn privileges(privileges: &Privileges, holder: &str) -> String {
    let (user, is_token) =
        holder.rsplit_once('!').filter(|_| is_token_id(holder)).map_or((holder, false), |(user, _)| (user, true));
    let is_root = user == "root@pam";
    let mut lines = vec!["# The least rights for this plan. Run these as root on any node.".to_owned()];
    // A token has only the rights that its user has too.
    let holders = if is_root {
        lines.extend([
            format!("pveum user add {NEW_USER}"),
            format!("pveum user token add {NEW_USER} drover --privsep 0"),
        ]);
        format!("--users {NEW_USER}")
    } else {
        let token = is_token.then(|| format!(" --tokens {}", quoted(holder)));
        format!("--users {}{}", quoted(user), token.unwrap_or_default())
    };
    let mut roles = BTreeSet::new();
    for grant in privileges.grants.iter().filter(|grant| roles.insert(role(grant))) {
        lines.push(format!("pveum role add {} --privs {}", role(grant), grant.privileges.join(",")));
    }
    lines.extend(privileges.grants.iter().map(|grant| {
        let (path, propagates) = (quoted(&grant.path), u8::from(grant.propagates));
        format!("pveum acl modify {path} --roles {} {holders} --propagate {propagates}", role(grant))
    }));
    if !privileges.root_only.is_empty() {
        lines.push("# No rights allow these, which take root@pam with its password:".to_owned());
        lines.extend(privileges.root_only.iter().map(|what| format!("#   {}", what.trim_end_matches(','))));
    }
    lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("\n")
}

/// Named after what it holds, so that a role of this name never has to change.
fn role(grant: &Grant) -> String {
    format!("drover-{}", hex::encode(Sha256::digest(grant.privileges.join(","))).chars().take(8).collect::<String>())
}
