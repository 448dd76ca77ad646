//! What `init` wrote.

use serde::Serialize;

use super::text::{BOLD, column_width, escaped, painted};
use crate::advice::quoted;

#[derive(Serialize)]
pub(crate) struct Started {
    pub(crate) simulated: bool,
    pub(crate) file: String,
    pub(crate) fleet: String,
    pub(crate) cluster: Option<String>,
    pub(crate) guests: Vec<String>,
    /// What each guest is.
    #[serde(skip)]
    pub(crate) summaries: Vec<String>,
}

pub(crate) fn started(started: &Started) -> String {
    let width = column_width(&started.guests);
    let line = |(key, summary): (&String, &String)| format!("    {:width$}  {}\n", escaped(key), escaped(summary));
    let guests: String = started.guests.iter().zip(&started.summaries).map(line).collect();
    let file = if started.file == "fleet.yaml" { String::new() } else { format!(" -f {}", quoted(&started.file)) };
    let flags = escaped(&format!("{file}{}", if started.simulated { " --sim" } else { "" }));
    format!(
        "Wrote {}, for the fleet {}:\n{guests}\n\
         Next: `drover plan{flags}` shows what it would create, and `drover apply{flags}` creates it.",
        escaped(&started.file),
        painted(BOLD, &started.fleet)
    )
}
