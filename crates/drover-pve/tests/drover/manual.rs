//! The manual: its links lead somewhere, its generated pages are current, and its commands work.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use drover_schema::Release;

use crate::support::{Lab, Running, SHOP, User, piped};

pub(crate) const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// These need a guest, a terminal, or another program, or do not end. Each has tests of its own.
const NOT_RUN: [&str; 6] =
    ["drover ssh", "drover exec", "--no-token", "drover sim serve", "drover convert salt", "drover ansible check"];

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs", "docs/reference"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// `DROVER_TEST_WRITE=1` makes the page anew.
pub(crate) fn assert_current(name: &str, text: &str) {
    let path = format!("{ROOT}/docs/reference/{name}");
    if std::env::var_os("DROVER_TEST_WRITE").is_some() {
        fs::write(&path, text).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == text, "{name} is stale: run this test with DROVER_TEST_WRITE=1");
}

#[tokio::test]
async fn the_reference_is_current() {
    let user = User::new();
    user.run("manual .").await.exits(0);
    ["commands.md", "options.md"]
        .into_iter()
        .for_each(|name| assert_current(name, &fs::read_to_string(user.path(name)).unwrap()));
    assert!(fs::read_to_string(user.path("man/drover-sim-serve.1")).unwrap().contains("drover sim serve"));
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    let mut links = 0;
    for (page, text) in pages() {
        let prose = text.split("```").step_by(2);
        for link in prose
            .flat_map(|it| it.split("](").skip(1))
            .filter_map(|it| it.split(')').next())
            .filter(|it| !it.contains("://"))
        {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_part = || {
                fs::read_to_string(&target).unwrap().lines().any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{} has the dead link {link}", page.display());
            links += 1;
        }
    }
    assert!(links > 100);
}

/// Each page is followed from the top, on a cluster of its own. Until it shows a fleet file, the shop is there, applied.
#[tokio::test]
async fn the_commands_that_it_shows_work() {
    let mut lines_run = 0;
    for (page, text) in pages() {
        let blocks: Vec<(&str, &str)> =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')).collect();
        let is_run = |line: &&str| {
            line.contains("drover ") && line.starts_with(['d', 'D', 'e']) && !NOT_RUN.iter().any(|it| line.contains(it))
        };
        if !blocks
            .iter()
            .any(|(language, body)| *language == "console" || *language == "sh" && body.lines().any(|it| is_run(&it)))
        {
            continue;
        }
        let lab = Lab::of(Release::V9, None).await;
        symlink(env!("CARGO_BIN_EXE_drover"), lab.user.path("drover")).unwrap();
        fs::create_dir(lab.user.path(".ssh")).unwrap();
        if !text.contains("```console") {
            lab.by_hand("POST", "/nodes/pve1/qemu", &[("vmid", "100"), ("name", "billing"), ("start", "1")]).await;
        }
        if !text.contains("\ndrover init") && !text.contains("\ndrover export") && !text.contains("```console") {
            lab.user.write_fleet(SHOP);
            lab.run("apply --yes").await.exits(0);
        }
        for (language, body) in blocks {
            match language {
                "yaml" if body.starts_with("fleet:") => lab.user.write_fleet(body),
                "console" => {
                    let (line, shown) = body.trim_start_matches("$ ").split_once('\n').unwrap();
                    assert_eq!(shell(&lab, line).await, shown, "{}", page.display());
                }
                "sh" => {
                    for line in body.lines().filter(is_run) {
                        shell(&lab, line).await;
                        lines_run += 1;
                    }
                }
                _ => {}
            }
        }
    }
    assert!(lines_run > 30, "{lines_run}");
}

/// Runs a line with the simulator for the example's cluster, and with a yes to its question.
async fn shell(lab: &Lab, line: &str) -> String {
    let (line, comment) = line.split_once("  #").unwrap_or((line, ""));
    let asks = ["apply", "adopt", "destroy"].iter().any(|it| line.starts_with(&format!("drover {it}")))
        && !line.contains("--yes");
    let line = line
        .replace("pve.example.org", lab.server.url())
        .replace("AB:12:...", lab.server.fingerprint())
        .replace("ops@pve!ci=SECRET", lab.server.token());
    let drover = lab.user.command("");
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", &format!("{line}{}", if asks { " --yes" } else { "" })])
        .current_dir(lab.user.path(""))
        .env_clear();
    shell
        .envs(drover.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("PATH", format!("{}:/usr/bin:/bin", lab.user.path("").display()));
    let code = comment.split_once("exits with ").and_then(|(_, rest)| rest.get(..1)?.parse().ok()).unwrap_or(0);
    let ended = Running::start(piped(shell)).end().await.exits(code);
    ended.stderr + &ended.stdout
}
