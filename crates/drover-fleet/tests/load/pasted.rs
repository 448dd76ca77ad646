//! What `qm config` and `pct config` print, and `.conf` files, where the loader decides what they mean.

use crate::project::{Result, load};

fn paste(config: &str) -> Result {
    load(&format!("guests:\n  g:\n{}", config.lines().map(|line| format!("    {line}\n")).collect::<String>()))
}

#[test]
fn printed_notes_are_decoded_once_whatever_yaml_would_make_of_them() {
    for (printed, notes) in [
        ("owner%3A ops%0A", "owner: ops\n"),
        ("# B%C3%BCro%0A%0Aticket #12", "# Büro\n\nticket #12"),
        ("<div align='center'>%0A  # Debian LXC%0A</div>%0A", "<div align='center'>\n  # Debian LXC\n</div>\n"),
        ("**Do not** stop%0A- {{ really }} {%25 x %25}", "**Do not** stop\n- {{ really }} {% x %}"),
        ("[docs](https%3A//example.org/a%2520b)", "[docs](https://example.org/a%20b)"),
        ("%0A\"a\" 'b", "\n\"a\" 'b"),
        ("\"Prod\" box%0D%0Acores%3A 8", "\"Prod\" box\r\ncores: 8"),
    ] {
        let result = paste(&format!("description: {printed}\ncores: 2"));
        assert_eq!(result.guests(), [format!("g: description={notes} cores=2")]);
    }
}

#[test]
fn notes_that_proxmox_would_not_print_so_are_not_decoded() {
    for (written, notes) in [
        ("100% sure", "100% sure"),
        ("see https://example.org/a%0Ab", "see https://example.org/a%0Ab"),
        ("a%20b # a comment", "a%20b"),
        ("\"50%25\"", "50%25"),
        ("'50%25' # a comment", "50%25"),
        ("{{ 25 %10 }}", "5"),
        ("|-\n  description: # a%0A", "description: # a%0A"),
    ] {
        assert_eq!(paste(&format!("description: {written}")).guests(), [format!("g: description={notes}")]);
    }
}

#[test]
fn notes_that_yaml_cuts_short_are_warned_of() {
    assert_eq!(paste("description: ticket #12").problems(), ["3: `description` ends at a `#`, which starts a comment"]);
}

#[test]
fn the_leading_lines_of_a_conf_file_are_comments() {
    assert_eq!(paste("#owner%3A ops\n#<b>cores%3A 8</b>\n#memory: 1\ncores: 2").guests(), ["g: cores=2"]);
}

#[test]
fn a_section_is_refused_at_its_first_line() {
    for (header, content) in [
        ("[before-upgrade]", "a snapshot"),
        ("[PENDING]", "changes that wait for a restart"),
        ("[pve:pending]", "changes that wait for a restart"),
        ("[special:cloudinit]", "Proxmox's own records"),
    ] {
        for (last, rest) in [("cores: 2", "cores: 1"), ("tags:  ", "#notes\n#more\ncores: 1"), ("cores: 2", "")] {
            for indentation in ["    ", ""] {
                let rest = rest.replace('\n', "\n    ");
                let result = load(&format!("guests:\n  g:\n    {last}\n\n{indentation}{header}\n    {rest}"));
                assert_eq!(result.problems(), ["5: a section of a Proxmox config is no part of the guest's options"]);
                assert!(result.loaded.diagnostics[0].labels[0].text.ends_with(content));
            }
        }
    }
}

#[test]
fn raw_lines_keep_their_order_and_may_be_empty() {
    let result = paste("lxc.idmap: u 0 100000 500\nlxc.cap.drop: \nlxc.idmap: g 0 100000 500\nlxc.x.y: c 226:* rwm");
    assert_eq!(result.guests(), ["g: lxc.idmap=[u 0 100000 500|g 0 100000 500] lxc.cap.drop= lxc.x.y=c 226:* rwm"]);
}
