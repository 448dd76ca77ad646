//! An example for each command's `--help`.

use clap::{Command, CommandFactory};

use super::Arguments;

const EXAMPLES: &[(&str, &str)] = &[
    ("", "drover apply --sim"),
    ("login", "drover login pve.example.org"),
    ("init", "drover init --fleet lab"),
    ("plan", "drover plan --exit-code"),
    ("apply", "drover apply --restart tag:web"),
    ("destroy", "drover destroy web-3"),
    ("rebuild", "drover rebuild --outdated --batch 2"),
    ("adopt", "drover adopt -f fleet.yaml"),
    ("validate", "drover validate --var workers=5"),
    ("export", "drover export --fleet home > fleet.yaml"),
    ("list", "drover list --addresses --status running"),
    ("show", "drover show web-1"),
    ("start", "drover start tag:web"),
    ("shutdown", "drover shutdown db --timeout 2m --force"),
    ("stop", "drover stop 113"),
    ("reboot", "drover reboot 'web-*'"),
    ("suspend", "drover suspend win11 --to-disk"),
    ("resume", "drover resume win11"),
    ("migrate", "drover migrate web-1 --to pve2"),
    ("drain", "drover drain pve1"),
    ("snapshot", "drover snapshot db --name before-upgrade"),
    ("rollback", "drover rollback db --name before-upgrade"),
    ("snapshots", "drover snapshots db"),
    ("tasks", "drover tasks web-1 --follow"),
    ("ssh", "drover ssh web-1 -- uptime"),
    ("exec", "drover exec 'web-*' -- systemctl is-active nginx"),
    ("inventory", "drover inventory --ssh-config > ~/.ssh/drover.conf"),
    ("nodes", "drover nodes"),
    ("images", "drover images --json"),
    ("api", "drover api GET /cluster/resources type=vm"),
    ("clusters", "drover clusters"),
    ("clusters list", "drover clusters list --json"),
    ("clusters default", "drover clusters default prod"),
    ("clusters forget", "drover clusters forget lab"),
    ("salt-cloud", "drover salt-cloud -p small web1 web2"),
    ("ansible", "drover ansible check"),
    ("ansible install", "drover ansible install ~/.drover-ansible --local"),
    ("ansible check", "drover ansible check playbooks"),
    ("terraform", "drover terraform install ~/.drover-terraform"),
    ("terraform install", "drover terraform install ~/.drover-terraform --beside"),
    ("convert", "drover convert salt > fleet.yaml"),
    ("convert salt", "drover convert salt -m site.map > fleet.yaml"),
    ("explain", "drover explain net0"),
    ("schema", "drover schema > fleet.schema.json"),
    ("completions", "drover completions fish > ~/.config/fish/completions/drover.fish"),
    ("sim", "drover sim serve"),
    ("sim serve", "drover sim serve --pve-version 8 --time-scale 0"),
    ("sim reset", "drover sim reset"),
];

/// The whole command line, from which help, completions and the manual are made too.
pub(crate) fn command() -> Command {
    with_examples(Arguments::command(), "")
}

fn with_examples(command: Command, path: &str) -> Command {
    let example = EXAMPLES.iter().find(|(name, _)| *name == path).map(|(_, line)| format!("Example:\n  {line}"));
    let parts: Vec<String> = example.into_iter().chain(command.get_after_help().map(ToString::to_string)).collect();
    command.after_help(parts.join("\n\n")).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_examples(inner, path.trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_it_takes() {
        let mut due = vec![(command(), "drover".to_owned())];
        while let Some((own, path)) = due.pop() {
            let help = own.get_after_help().unwrap().to_string();
            let line = help.lines().nth(1).unwrap_or_default().trim().split(" > ").next().unwrap();
            assert!(line.starts_with(&path), "`{path}` has no example");
            command().try_get_matches_from(shlex::split(line).unwrap()).unwrap();
            due.extend(
                own.get_subcommands()
                    .filter(|it| !it.is_hide_set())
                    .map(|it| (it.clone(), format!("{path} {}", it.get_name()))),
            );
        }
    }
}
