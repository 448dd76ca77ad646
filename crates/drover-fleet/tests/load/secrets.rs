//! No password is in a diagnostic, a quoted line or debugging output, however it is written.

use crate::project::{Project, load};

#[track_caller]
fn assert_hidden(project: &Project, text: &str) {
    let shown = project.load(text).all_that_shows();
    assert!(!shown.contains("hunter"), "{text}\n{shown}");
}

#[test]
fn a_password_is_hidden_however_it_is_typed() {
    for line in [
        "password: hunter2",
        "cipassword: 'hunter2'",
        "pasword: hunter2",
        "Password: hunter2",
        "password:hunter2",
        "password=hunter2",
        "password hunter2",
        "password: #hunter2",
        "password: a #hunter2",
        "password: *hunter2",
        "password: &hunter2",
        "password: !hunter2",
        "password: @hunter2",
        "password: 'hunter2",
        "password: a: hunter2",
        "password: [hunter2]",
        "password: {hunter2}",
        "password: {hunter2: a}",
        "password: a{{hunter2}}",
        "password: '{% hunter2 %}'",
        "password: |\n      hunter2",
        "password:\n      hunter2",
        "password: hunter1\n    password: hunter2",
        "password: {from_command: echo hunter2 >&2; exit 1}",
        "\"{{ 'pass' ~ 'word' }}\": hunter2",
    ] {
        assert_hidden(&Project::new(), &format!("guests:\n  g:\n    cores: 1\n    {line}\n    type: x"));
    }
}

#[test]
fn a_password_is_hidden_wherever_it_comes_from() {
    let project = Project::new().env("P", "hunter2").var("given", "hunter2").file("list.yaml", "- {id: a, p: hunter2}");
    for text in [
        "guests: {g: {type: x, password: ab,hunter2}}",
        "profiles: {unused: {password: hunter2}}",
        "vars: {a: hunter2, b: '{{ a }}'}\nguests: {g: {password: '{{ b }}'}}",
        "vars: {a: hunter2}\nguests: {g: {password: '{{ a | int }}'}}",
        "vars: {a: hunter2, b: [}\nguests: {g: {password: '{{ a }}'}}",
        "x-a: &a hunter2\nguests: {g: {password: *a}}",
        "guests: {'{{ item.id }}': {each: list.yaml, password: '{{ item.p }}'}}",
        "guests: {g: {password: {from_env: P}}, h: {password: '{{ given }}'}}",
        "guests:\n  g:\n  password: hunter2",
        "images: {i: {url: 'https://me:hunter1@example.org/a?key=hunter2', x: y}}",
    ] {
        assert_hidden(&project, text);
    }
    assert!(!format!("{:?}", project.inputs).contains("hunter"));
}

#[test]
fn a_url_s_login_and_query_are_hidden_however_and_wherever_it_is_written() {
    const URL: &str = "'https://me:hunter1@example.org/a.iso?key=hunter2'";
    for text in [
        "images: {i: {url: 'me:hunter2@example.org/a'}}",
        "images: {i: {url: 'https://me:a hunter2@example.org/a'}}",
        "images: {i: {url: '{{ mirror }}/a?key=hunter2'}}",
        "images: {i: {url: '{{ mirror }}/a?key=hunter2'",
        "vars: {p: hunter1, mirror: 'https://me:{{ p }}@example.org'}",
        &format!("include: {URL}"),
        &format!("guests: {{g: {{cdrom: {URL}}}, h: {{clone: {URL}}}, i: {{user_data: {{from_file: {URL}}}}}}}"),
        &format!("guests: {{g: {{extends: {URL}}}}}"),
    ] {
        assert_hidden(&Project::new(), text);
    }
}

#[test]
fn a_secret_that_no_password_option_names_is_hidden() {
    for text in [
        "guests: {g: {user_data: {runcmd: [mysql -phunter2]}}}",
        "guests: {g: {type: x, sshkeys: 'BEGIN PRIVATE KEY hunter2'}}",
        "guests: {g: {root_pw: hunter2}}",
        "guests: {'g-{{ item }}': {each: [{id: a, password: hunter2}]}}",
    ] {
        assert_hidden(&Project::new(), text);
    }
}

#[test]
fn masking_keeps_places_and_the_rest_of_the_line() {
    let result = load("guests:\n  vault-secret: {password: höh, type: x, cipassword: {from_env: P}}");
    let place = result.loaded.sources.locate(result.loaded.diagnostics[0].labels[0].origin).unwrap();
    assert_eq!(place.text, "  vault-secret: {password: ****, type: x, cipassword: {from_env: P}}");
    assert_eq!(&place.text[place.span], "x");
}

#[test]
fn no_real_option_is_withheld_for_its_name() {
    for kind in [drover_schema::GuestKind::Qemu, drover_schema::GuestKind::Lxc] {
        for spec in drover_schema::options(kind) {
            let properties = spec.format().into_iter().flat_map(|format| format.properties());
            for name in properties.map(|property| property.name()).chain([spec.name()]) {
                if !drover_plan::is_secret_option(name) {
                    let result = load(&format!("guests: {{g: {{x: {{'{name}': v}}}}}}"));
                    assert_eq!(result.guests(), [format!("g: x={{{name}=v}}")]);
                }
            }
        }
    }
}

#[test]
fn what_follows_a_password_on_its_line_is_still_read() {
    for (guests, first) in [
        (r#"{"g":{"password":"a","cores":1},"h":{}}"#, "password=a"),
        ("{g: {password: &a a, cores: 1}, h: {}}", "password=a"),
        ("{g: {description: no password=a, cores: 1}, h: {}}", "description=no password=a"),
    ] {
        assert_eq!(load(&format!("guests: {guests}")).guests(), [format!("g: {first} cores=1"), "h:".to_owned()]);
    }
}

#[test]
fn a_password_is_hidden_in_a_file_that_is_given_up_after_parsing() {
    assert_hidden(&Project::new(), "guests: {g: {\u{a0}cores: 1, password: hunter2}}");
    let large = format!("x-a: &a {}\nx-b: [{}]", "x".repeat(1 << 20), "*a, ".repeat(60));
    let project = (1..=4).fold(Project::new(), |project, number| project.file(&format!("{number}.yaml"), &large));
    let last = format!("x-c: &c {{password: hunter2{}}}\nx-d: [{}]", "x".repeat(1 << 20), "*c, ".repeat(60));
    assert_hidden(&project.file("5.yaml", last), "include: '*.yaml'");
}

#[test]
fn a_shell_variable_does_not_become_the_password() {
    let result = load("guests:\n  g:\n    password: ${ROOT_PW}");
    assert_eq!(result.problems(), ["3: `password` looks like a shell variable, which is not expanded"]);
    assert_eq!(load("guests: {g: {password: '${A}'}}").guests(), ["g: password=${A}"]);
}
