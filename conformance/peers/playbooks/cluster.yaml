# Where the playbooks of `plays.py` run.
format: 1

nodes:
  - { name: "pve{n}", count: 3, cpus: 16, memory: 64G, bridges: [vmbr0] }

storages:
  - id: local
    type: dir
    content: [iso, vztmpl, import, backup, snippets]
    size: 100G
    files:
      - { name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M }
      - { name: snippets/hook.sh, size: 1K }
      - { name: snippets/user.yaml, size: 1K }
  - { id: local-lvm, type: lvmthin, size: 1T }
  - { id: ceph, type: rbd, size: 4T }

pools:
  - { id: team }

guests:
  - type: qemu
    vmid: 9000
    node: pve1
    config: { name: debian-13, template: 1, ostype: l26, scsi0: "ceph:3", net0: "virtio,bridge=vmbr0" }
