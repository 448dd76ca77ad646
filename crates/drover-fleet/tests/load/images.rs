//! Images on this machine, and ISOs in drives.

use crate::project::{Project, load};

#[test]
fn a_file_is_found_from_the_file_that_names_it() {
    let mut project = Project::new()
        .file("more/images.yaml", "images: {near: {file: a.iso}, home: {file: ~/b.iso}}")
        .file("more/a.iso", "")
        .file("me/b.iso", "");
    project.inputs.home = Some(project.path().join("me"));
    let result = project.load("include: more/images.yaml\nguests: {g: {image: near, sata1: {image: home}}}");
    let root = project.path().display();
    assert_eq!(
        result.guests(),
        [format!(r#"g: <source File("{root}/more/a.iso")> sata1={{image=File("{root}/me/b.iso")}}"#)]
    );
}

#[test]
fn a_missing_file_is_only_warned_of() {
    let result = load("images: {i: {file: a.qcow2}}\nguests: {g: {image: i}}");
    assert_eq!(result.problems(), ["1: there is no file `a.qcow2`"]);
    assert!(!result.loaded.diagnostics[0].is_error());
    assert_eq!(result.readable().len(), 1);
}

#[test]
fn an_image_has_one_source() {
    let result = load("images:\n  a: {file: a, url: b}\n  b: {storage: s}\n  c: {file: 'https://example.org/a'}");
    assert_eq!(
        result.problems(),
        [
            "2,2: an image has both a `url` and a `file`",
            "3: an image has no `url` or `file`",
            "4: `file` takes a path, not a URL"
        ]
    );
}

#[test]
fn only_a_drive_takes_an_image() {
    let result = load("images: {i: {url: u}}\nguests: {g: {cdrom: {image: i}, net0: {image: i}}}");
    assert_eq!(result.guests(), [r#"g: cdrom={image=Url("u")} net0={image=i}"#]);
    assert_eq!(load("guests: {g: {ide2: {image: i}}}").problems(), ["1: there is no image `i`"]);
}

#[test]
fn a_url_is_no_volume() {
    for (key, option) in [
        ("ostemplate", "ostemplate: 'https://u:secret@example.org/a.tar.zst'"),
        ("scsi0", "scsi0: 'local-lvm:0,import-from=https://example.org/a.qcow2'"),
        ("import-from", "scsi0: {import-from: 'https://example.org/a.qcow2'}"),
    ] {
        let problems = load(&format!("guests: {{g: {{{option}}}}}")).problems();
        assert_eq!(problems, [format!("1: `{key}` takes a volume, not a URL")]);
    }
}
