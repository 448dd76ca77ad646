# The shop's guests.
fleet: shop

vars:
  subnet: 192.0.2

images:
  debian: {url: "https://example.org/debian.qcow2", checksum: "sha256:9f2c", storage: local}

profiles:
  server:
    image: debian
    storage: local-lvm
    cores: 2
    memory: 2G
    net0: {bridge: vmbr0, tag: 20}

guests:
  web-(1..3):
    extends: server
    ipconfig0: "ip={{ subnet }}.{{ 10 + index }}/24"
    after: db
  web-3: {memory: 4G}
  db:
    type: lxc
    description: |
      Café orders.
      # Not a comment.
    ostemplate: local:vztmpl/debian-12.tar.zst
    tags:
      - sql
      - 24.10
    password: {from_env: DB_ROOT_PASSWORD}
