//! What a guest's `sh` is given for each errand. Scripts and values go by its input, where no other user sees them.

use drover_engine::{Setback, Visit};
use drover_plan::{Act, BootstrapStep, Payload};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::shell::{Shell, quoted};
use crate::{OnLine, judge};

/// `result.json` is the last thing that cloud-init writes on each boot, and anyone may read it.
const CLOUD_INIT_CHECK: &str = r#"
result=/run/cloud-init/result.json
if [ -e $result ]; then grep -q '"errors": *\[\]' $result && exit 0; cat $result; exit 71; fi
command -v cloud-init >/dev/null || exit 72
[ -e /run/cloud-init/disabled ] || [ -e /etc/cloud/cloud-init.disabled ] && exit 73
exit 70"#;

/// `$1` is the path, `$2` says whether this is the first piece, and `$3` is the size that the file then has.
const APPEND: &str = r#"set -e; part="$1.drover-part"
if [ "$2" = first ]; then mkdir -p -- "$(dirname -- "$1")"; rm -f -- "$part"; fi
umask 077; cat >> "$part"; [ $(wc -c < "$part") -eq "$3" ]"#;
const PUT_IN_PLACE: &str = r#"set -e; part="$1.drover-part"
if [ -d "$1" ]; then rm -f -- "$part"; echo "$1 is a folder; end the path with a /" >&2; exit 1; fi
chmod -- "$2" "$part"; mv -f -- "$part" "$1""#;

pub(crate) async fn check_cloud_init(shell: &Shell<'_>, on_line: OnLine<'_>) -> Result<(), Setback> {
    let last = |why: &str| Err(Setback::Final(why.to_owned()));
    match shell.run(&["sh", "-s"], CLOUD_INIT_CHECK.as_bytes(), on_line).await {
        Ok(Some(0)) => Ok(()),
        Ok(Some(71)) => last("cloud-init has failed; see /var/log/cloud-init-output.log"),
        Ok(Some(72)) => last("the guest has no cloud-init"),
        Ok(Some(73)) => last("cloud-init is disabled in the guest"),
        Ok(_) => Err(Setback::NotYet("cloud-init has not finished".to_owned())),
        // Cloud-init may restart the server, or the guest.
        Err(Setback::Final(why)) if matches!(shell, Shell::Ssh(_)) => Err(Setback::NotYet(why)),
        Err(setback) => Err(setback),
    }
}

/// Runs commands as the step's user.
struct Runner<'a> {
    shell: &'a Shell<'a>,
    sudo: &'static [&'static str],
    /// The line that `sudo` reads before the command gets the rest.
    password: String,
    on_line: OnLine<'a>,
}

pub(crate) async fn carry_out(
    shell: &Shell<'_>,
    visit: &Visit<'_>,
    step: &BootstrapStep,
    on_line: OnLine<'_>,
) -> Result<(), Setback> {
    let mut runner = Runner { shell, sudo: &[], password: String::new(), on_line };
    if step.sudo.unwrap_or(visit.access.sudo) && matches!(shell, Shell::Ssh(_)) && visit.user != "root" {
        runner.sudo = &["sudo", "-n", "--"];
        // If `sudo` wants none, a password would be left for the command to read.
        if let Some(password) = visit.access.sudo_password.as_ref().or(visit.access.password.as_ref())
            && shell.run(&["sudo", "-k", "-n", "true"], &[], &|_| {}).await? != Some(0)
        {
            (runner.sudo, runner.password) = (&["sudo", "-k", "-S", "-p", "", "--"], format!("{password}\n"));
            // It would take the lines of a script for further tries.
            runner.run(&["true"], &[]).await.map_err(|_| Setback::Final("`sudo` refuses the password".to_owned()))?;
        }
    }
    match &step.act {
        Act::Run { script, arguments } => {
            let program = program(script, arguments, visit.environment.iter().chain(&step.environment))?;
            if program.len() > shell.most_input() {
                let why =
                    format!("a script may have {} KiB here; `upload` it, and `run` that", shell.most_input() >> 10);
                return Err(Setback::Final(why));
            }
            runner.run(&["sh", "-s"], program.as_bytes()).await
        }
        Act::Upload { content: Payload::Text(text), to, mode } => runner.upload(text.as_bytes(), to, *mode).await,
        Act::Upload { content: Payload::File(path), to, mode } => {
            let file = tokio::fs::File::open(path).await;
            runner
                .upload(file.map_err(|error| Setback::Final(format!("{}: {error}", path.display())))?, to, *mode)
                .await
        }
        _ => Err(Setback::Final("this step is unknown".to_owned())),
    }
}

impl Runner<'_> {
    async fn run(&self, words: &[&str], input: &[u8]) -> Result<(), Setback> {
        let input = [self.password.as_bytes(), input].concat();
        judge(self.shell.run(&[self.sudo, words].concat(), &input, self.on_line).await?)
    }

    /// The file gets its name only once it is whole.
    async fn upload(&self, mut source: impl AsyncRead + Unpin + Send, to: &str, mode: u32) -> Result<(), Setback> {
        let (mut size, most) = (0, self.shell.most_input());
        loop {
            let mut piece = Vec::new();
            let read = (&mut source).take(most as u64).read_to_end(&mut piece).await;
            let which = if size == 0 { "first" } else { "next" };
            size += read.map_err(|error| Setback::Final(format!("the file cannot be read: {error}")))?;
            self.run(&["sh", "-c", APPEND, "sh", to, which, &size.to_string()], &piece).await?;
            if piece.len() < most {
                return self.run(&["sh", "-c", PUT_IN_PLACE, "sh", to, &format!("{mode:o}")], &[]).await;
            }
        }
    }
}

/// It is one block, so that a shell which gets only a part of it runs none. The script is handed to its interpreter,
/// since `/tmp` may not allow programs.
fn program<'a>(
    script: &str,
    arguments: &[String],
    environment: impl Iterator<Item = &'a (String, String)>,
) -> Result<String, Setback> {
    let named = script.strip_prefix("#!").and_then(|rest| rest.lines().next()).map(str::trim);
    let interpreter = match named.map(|line| line.split_once([' ', '\t']).ok_or(line)) {
        Some(Ok((program, argument))) => quoted([program, argument.trim()])?,
        Some(Err(program)) => quoted([program])?,
        None => "sh -e".to_owned(),
    };
    let export =
        |(name, value): &(String, String)| Ok(format!("export {}\n", quoted([format!("{name}={value}").as_str()])?));
    let exports = environment.map(export).collect::<Result<String, Setback>>()?;
    let (script, arguments) = (quoted([script])?, quoted(arguments.iter().map(String::as_str))?);
    Ok(format!(
        "{{\ndrover_file=$(mktemp) || exit\ntrap 'rm -f \"$drover_file\"' EXIT\nprintf '%s\\n' {script} > \"$drover_file\" || exit\n\
         ({exports}exec {interpreter} \"$drover_file\" {arguments}) < /dev/null\nexit\n}}\n"
    ))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    fn status_of(script: &str) -> Option<i32> {
        Command::new("sh").args(["-c", script]).output().unwrap().status.code()
    }

    #[test]
    fn cloud_inits_state_is_read_from_its_files() {
        let folder = tempfile::tempdir().unwrap();
        let here = folder.path().display().to_string();
        let check = CLOUD_INIT_CHECK.replace("/run/cloud-init", &here).replace("/etc/cloud", &here);
        assert_eq!(status_of(&format!("PATH={here}; {check}")), Some(72));
        let result =
            |errors| format!("{{\n \"v1\": {{\n  \"datasource\": \"NoCloud\",\n  \"errors\": {errors}\n }}\n}}");
        for (file, text, status) in [
            ("status.json", String::new(), 70),
            ("disabled", String::new(), 73),
            ("result.json", result("[\n   \"failed\"\n  ]"), 71),
            ("result.json", result("[]"), 0),
        ] {
            fs::write(folder.path().join(file), text).unwrap();
            assert_eq!(status_of(&check.replace("-v cloud-init", "-v sh")), Some(status), "{file}");
        }
    }

    #[test]
    fn no_part_of_a_script_runs_unless_all_has_arrived() {
        let whole = program("exit 7", &[], [].iter()).unwrap();
        assert_eq!(status_of(&whole), Some(7));
        assert!((0..whole.len() - 1).all(|length| status_of(&whole[..length]) != Some(7)));
    }
}
