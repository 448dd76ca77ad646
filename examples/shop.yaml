# Three web servers cloned from a template, and a database in a container.
#
#   drover apply --sim -f examples/shop.yaml
#
# The template, storage and bridge are those of the simulated cluster. For yours, see `drover images` and `drover nodes`.
fleet: shop

vars:
  vlan: 20 # `--var vlan=30` overrides it

profiles:
  web:
    clone: debian-13
    cores: 2
    memory: 2G
    scsi0: {size: 20G}
    net0: {bridge: vmbr0, tag: "{{ vlan }}"}
    ciuser: ops
    # sshkeys: {from_file: ~/.ssh/id_ed25519.pub}
    tags: [web]

guests:
  web-(1..3): # web-1, web-2 and web-3; `index` is the number
    extends: web
    ipconfig0: "ip=192.0.2.{{ 10 + index }}/24,gw=192.0.2.1"
    after: db

  web-3: # refines one member of the range
    memory: 4G

  db:
    type: lxc
    ostemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
    features: nesting=1 # systemd needs it
    memory: 1G
    rootfs: local-lvm:8
    mp0: {storage: local-lvm, size: 50G, mp: /var/lib/postgresql}
    net0: name=eth0,bridge=vmbr0,tag={{ vlan }},ip=192.0.2.20/24,gw=192.0.2.1
    # password: {from_env: DB_ROOT_PASSWORD}
    tags: [db]
