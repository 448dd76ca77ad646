version: 1
fleet: shop
vars: {cores: 2}
defaults: {onboot: true}
profiles:
  web: {clone: debian-13, cores: "{{ cores }}", agent: true, scsi0: {size: 20G}, pool: web}
guests:
  web-(1..2):
    extends: web
    ipconfig0: "ip=192.0.2.{{ 10 + index }}/24,gw=192.0.2.1"
    after: db
  db:
    ostemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
    features: nesting=1
    rootfs: local-lvm:8
    tags: [db]
