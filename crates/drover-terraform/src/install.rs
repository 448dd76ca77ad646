//! A folder that makes Terraform and OpenTofu use this provider.

use std::path::{Path, PathBuf};
use std::{fs, io};

const PROGRAM: &str = "terraform-provider-proxmox";
/// Ours, beside bpg. Nothing looks the host up.
pub const ADDRESS: &str = "drover.local/drover/proxmox";
const HEADING: &str = "# Written by `drover terraform install`, which replaces this file.\n";

/// Gives the value for `TF_CLI_CONFIG_FILE`. Unless it is `beside` bpg, the provider takes its place.
pub fn install(folder: &Path, program: &Path, is_beside: bool) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let (file, mirror) = (folder.join("terraformrc"), folder.join("mirror"));
    if file.exists() && !fs::read(&file)?.starts_with(HEADING.as_bytes()) {
        return Err(io::Error::other(format!(
            "{} is not drover's, and is left alone; name a new folder",
            file.display()
        )));
    }
    let name = format!("{PROGRAM}{}", std::env::consts::EXE_SUFFIX);
    for home in [folder.clone(), mirror.join(ADDRESS).join(env!("CARGO_PKG_VERSION")).join(platform())] {
        fs::create_dir_all(&home)?;
        link(program, &home.join(&name))?;
    }
    let overrides = if is_beside {
        String::new()
    } else {
        format!("  dev_overrides {{\n    \"bpg/proxmox\" = {}\n  }}\n", quoted(&folder)?)
    };
    let sources = format!(
        "  filesystem_mirror {{\n    path    = {}\n    include = [\"{ADDRESS}\"]\n  }}\n  direct {{\n    exclude = [\"{ADDRESS}\"]\n  }}\n",
        quoted(&mirror)?
    );
    fs::write(&file, format!("{HEADING}provider_installation {{\n{overrides}{sources}}}\n"))?;
    Ok(file)
}

fn quoted(path: &Path) -> io::Result<String> {
    Ok(serde_json::to_string(path)?)
}

/// As Go names it.
fn platform() -> String {
    use std::env::consts::{ARCH, OS};
    format!("{}_{}", OS.replace("macos", "darwin"), ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"))
}

#[cfg(unix)]
fn link(program: &Path, path: &Path) -> io::Result<()> {
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    std::os::unix::fs::symlink(program, path).map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

#[cfg(not(unix))]
fn link(program: &Path, path: &Path) -> io::Result<()> {
    fs::copy(program, path).map(drop)
}
