//! The forms of `user_data`, and what cloud-init gets of each.

use drover_plan::UserData;

use crate::project::{Project, load};

#[track_caller]
fn user_data(project: &Project, text: &str) -> Vec<UserData> {
    let result = project.load(text);
    assert_eq!(result.problems(), [""; 0]);
    result.loaded.wanted.unwrap().guests.into_iter().map(|guest| guest.user_data.unwrap().value).collect()
}

#[test]
fn a_map_keeps_the_types_that_its_writer_meant() {
    let file = r#"guests:
  web-(1..1):
    user_data:
      hostname: "{{ name }}"
      package_update: true
      ssh_pwauth: no
      keyboard: {layout: "no"}
      password: 424242
      swap: {size: "{{ index * 512 }}", ratio: 0.5, version: 1.10, mac: 52:54:00:10:20:30}
      packages: [nginx, [libpq5, "15"]]
      users:
        - default
        - {name: ops, lock_passwd: false, sudo: null, expiredate: 2030-01-01, groups: []}
      write_files:
        - path: /etc/motd
          permissions: '0644'
          content: |
            # Hello

              there: {% raw %}{{ you }}{% endraw %}
        - {path: /etc/pin, permissions: 0600, content: {from_env: PIN}}"#;
    let data = user_data(&Project::new().env("PIN", "1234"), file).remove(0);
    assert!(data.holds_secret);
    insta::assert_snapshot!(data.text, @"
    #cloud-config
    hostname: web-1
    package_update: true
    ssh_pwauth: no
    keyboard:
      layout: 'no'
    password: '424242'
    swap:
      size: 512
      ratio: 0.5
      version: '1.10'
      mac: '52:54:00:10:20:30'
    packages:
      - nginx
      -
        - libpq5
        - '15'
    users:
      - default
      - name: ops
        lock_passwd: false
        sudo: null
        expiredate: '2030-01-01'
        groups: []
    write_files:
      - path: /etc/motd
        permissions: '0644'
        content: |
          # Hello

            there: {{ you }}
      - path: /etc/pin
        permissions: '0600'
        content: '1234'
    ");
}

#[test]
fn text_is_rendered_unless_it_is_a_file_or_cloud_inits_own_template() {
    let project = Project::new().file("data.yaml", "#cloud-config\r\nfqdn: {{ name }}\r\n");
    let file = "guests:
  a:
    user_data: |
      #!/bin/sh
      echo {{ name }}
  b:
    user_data: |-
      ## template: jinja
      #cloud-config
      fqdn: {{ v1.local_hostname }}
  c:
    user_data: {from_file: data.yaml}";
    let texts: Vec<_> = user_data(&project, file).into_iter().map(|data| data.text).collect();
    assert_eq!(
        texts,
        [
            "#!/bin/sh\necho a\n",
            "## template: jinja\n#cloud-config\nfqdn: {{ v1.local_hostname }}\n",
            "#cloud-config\nfqdn: {{ name }}\n"
        ]
    );
}

#[test]
fn a_secret_is_known_through_variables_and_items() {
    let file = "vars: {hidden: {from_env: P}, through: '{{ hidden }}', open: {from_file: f}}
guests:
  a: {user_data: {x: '{{ through }}'}}
  b: {user_data: {x: '{{ through }}'}}
  c: {user_data: {x: '{{ open }}'}, cipassword: '{{ hidden }}'}
  d: {user_data: {from_command: echo x}}
  'e{{ index }}': {each: [{from_env: P}], user_data: {x: '{{ item }}'}}
  'f{{ index }}': {each: [1], user_data: {x: '{{ item }}'}}";
    let data = user_data(&Project::new().env("P", "p").file("f", "f"), file);
    assert_eq!(data.iter().map(|data| data.holds_secret).collect::<Vec<_>>(), [true, true, false, true, true, false]);
}

#[test]
fn what_may_hold_a_password_is_not_shown() {
    for value in [
        r##""#cloud-config\npassword: hunter2\nfqdn: {{ typo }}""##,
        "|\n      echo root:hunter2 | chpasswd {{ typo }}",
        "{chpasswd: {list: ['root:hunter2']}, fqdn: '{{ typo }}'}",
        "{runcmd: [[tailscale, up, --authkey, hunter2], '{{ typo }}']}",
        "\n      runcmd:\n        - echo root:hunter2 | chpasswd # note: x\n        - echo hunter2 password: x",
        "\n      chpasswd:\n        list: [root:hunter2",
    ] {
        let shown = load(&format!("guests:\n  g:\n    user_data: {value}")).all_that_shows();
        assert!(!shown.contains("hunter"), "{shown}");
    }
    let result = load("guests:\n  g:\n    user_data: |\n      #cloud-config\n      lock_passwd: {{ typo }}");
    assert_eq!(result.problems(), ["4: `typo` is not defined"]);
}

#[test]
fn what_is_no_user_data_is_refused() {
    for (value, problem) in [
        ("[a]", "1: `user_data` must be a map, or text after a `|`"),
        ("''", "1: `user_data` has no value"),
        ("{fromfile: a}", "1: `fromfile` is not a key of a value"),
    ] {
        assert_eq!(load(&format!("guests: {{g: {{user_data: {value}}}}}")).problems(), [problem]);
    }
}
