//! salt-cloud's command line, and `convert salt`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};

#[derive(Args)]
#[command(infer_long_args = true, args_override_self = true, version, disable_version_flag = true)]
#[command(group(ArgGroup::new("queries").args([
    "query", "full_query", "select_query", "list_providers", "list_profiles", "list_locations", "list_images", "list_sizes",
])))]
pub(crate) struct SaltCloud {
    /// The guests, and `K=V` for an action or a function
    #[arg(value_name = "NAME")]
    pub(crate) words: Vec<String>,
    /// The folder with `cloud`, the providers and the profiles [default: SALT_CONFIG_DIR, else /etc/salt]
    #[arg(short, long, value_name = "DIR")]
    pub(crate) config_dir: Option<PathBuf>,
    /// Create the guests from this profile
    #[arg(short, long)]
    pub(crate) profile: Option<String>,
    /// Create this map's missing guests; or limit a query, an action or a destroy to its guests
    #[arg(short, long)]
    pub(crate) map: Option<PathBuf>,
    /// Also destroy every guest that the map does not name; needs `enable_hard_maps: true`
    #[arg(short = 'H', long)]
    pub(crate) hard: bool,
    /// Destroy the guests, with their disks, and remove their keys
    #[arg(short, long)]
    pub(crate) destroy: bool,
    /// start, stop, shutdown, destroy, show_instance or, in the extension's dialect, reconfigure
    #[arg(short, long)]
    pub(crate) action: Option<String>,
    /// Call a function, such as `-f avail_images lab`
    #[arg(short, long, num_args = 2, value_names = ["FUNCTION", "PROVIDER"], action = clap::ArgAction::Set)]
    pub(crate) function: Vec<String>,
    /// Go ahead without asking
    #[arg(short = 'y', long, alias = "yes")]
    pub(crate) assume_yes: bool,
    /// Accepted; guests are always worked on side by side, `pool_size` at most
    #[arg(short = 'P', long)]
    parallel: bool,
    /// Make no minion of a new guest
    #[arg(long)]
    pub(crate) no_deploy: bool,
    /// Leave the uploaded files in the guest
    #[arg(short, long)]
    pub(crate) keep_tmp: bool,
    /// Add the deploy's arguments to the result, without secrets
    #[arg(long)]
    pub(crate) show_deploy_args: bool,
    /// Arguments for the deploy script
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    pub(crate) script_args: Option<String>,
    /// Print the version
    #[arg(long, short = 'V', alias = "versions-report", action = clap::ArgAction::Version)]
    version: (),

    /// List the guests, with their addresses
    #[arg(short = 'Q', long, help_heading = "Queries")]
    pub(crate) query: bool,
    /// List the guests, with their configs
    #[arg(short = 'F', long, help_heading = "Queries")]
    pub(crate) full_query: bool,
    /// List the keys of the guests that `query.selection` names
    #[arg(short = 'S', long, help_heading = "Queries")]
    pub(crate) select_query: bool,
    /// List the providers
    #[arg(long, help_heading = "Queries")]
    pub(crate) list_providers: bool,
    /// List the profiles of a provider, or of `all`
    #[arg(long, value_name = "PROVIDER", help_heading = "Queries")]
    pub(crate) list_profiles: Option<String>,
    /// List the nodes
    #[arg(long, value_name = "PROVIDER", help_heading = "Queries")]
    pub(crate) list_locations: Option<String>,
    /// List what the storage `local` holds
    #[arg(long, value_name = "PROVIDER", help_heading = "Queries")]
    pub(crate) list_images: Option<String>,
    /// List nothing: Proxmox has no sizes
    #[arg(long, value_name = "PROVIDER", help_heading = "Queries")]
    pub(crate) list_sizes: Option<String>,

    /// The form of the result
    #[arg(long, alias = "output", value_name = "FORM", default_value = "nested", help_heading = "Output")]
    pub(crate) out: Form,
    /// The indentation of `json` or `nested`; below 0, JSON is on one line
    #[arg(long, alias = "output-indent", value_name = "N", allow_negative_numbers = true, help_heading = "Output")]
    pub(crate) out_indent: Option<i8>,
    /// Write the result to this file
    #[arg(long, alias = "output-file", value_name = "FILE", help_heading = "Output")]
    pub(crate) out_file: Option<PathBuf>,
    /// Add to that file
    #[arg(long, alias = "output-file-append", help_heading = "Output")]
    pub(crate) out_file_append: bool,
    /// Print no colours
    #[arg(long, alias = "no-colour", help_heading = "Output")]
    pub(crate) no_color: bool,
    /// Print colours even without a terminal
    #[arg(long, alias = "force-colour", help_heading = "Output")]
    pub(crate) force_color: bool,
    /// From `debug` on, each request is shown; up to `error`, only errors are
    #[arg(short, long, value_name = "LEVEL", default_value = "warning", help_heading = "Output")]
    pub(crate) log_level: Level,
    /// Add all messages to this file too
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) log_file: Option<PathBuf>,
    /// Add each `salt/cloud/...` event to this file, as a line of JSON
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub(crate) event_file: Option<PathBuf>,

    #[arg(short, long, hide = true)]
    pub(crate) update_bootstrap: bool,
    #[arg(short, long, hide = true)]
    pub(crate) bootstrap: Option<String>,
    #[arg(long, hide = true, num_args = 2)]
    pub(crate) set_password: Vec<String>,
    /// These mean nothing for Proxmox.
    #[arg(short = 'L', long, aliases = ["log-file-level", "state-output", "state-verbose", "saltfile"], hide = true)]
    location: Option<String>,
    #[arg(long, hide = true)]
    hard_crash: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Form {
    Nested,
    Json,
    Yaml,
    Txt,
    Raw,
    Quiet,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub(crate) enum Level {
    Quiet,
    Critical,
    Error,
    Warning,
    Info,
    Profile,
    Debug,
    Trace,
    Garbage,
    All,
}

#[derive(Subcommand)]
pub(crate) enum Convert {
    /// Print a fleet file for salt-cloud's profiles, and a map's guests
    Salt {
        /// The folder with `cloud`, the providers and the profiles [default: SALT_CONFIG_DIR, else /etc/salt]
        #[arg(short, long, value_name = "DIR")]
        config_dir: Option<PathBuf>,
        /// The map
        #[arg(short, long)]
        map: Option<PathBuf>,
        /// Only this provider's, when there are several
        #[arg(long)]
        provider: Option<String>,
        /// The fleet's name
        #[arg(long, value_name = "NAME", default_value = "main")]
        fleet: String,
    },
}
