# Where the provider's tests run.
format: 1

nodes:
  - { name: "pve{n}", count: 3, cpus: 256, memory: 1T, bridges: [vmbr0, vmbr1] }

storages:
  - id: local
    type: dir
    content: [iso, vztmpl, import, snippets, images, rootdir]
    size: 10T
    files:
      - { name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M }
      - { name: vztmpl/other.tar.zst, size: 120M }
      - { name: import/small.qcow2, size: 300M, disk: 3G }
      - { name: import/big.qcow2, size: 300M, disk: 10G }
      - { name: iso/a.iso, size: 1M }
      - { name: iso/b.iso, size: 1M }
      - { name: snippets/a.sh, size: 1K }
      - { name: snippets/b.sh, size: 1K }
  - { id: local-lvm, type: lvmthin, size: 10T }
  - { id: ceph, type: rbd, size: 40T }

mappings:
  - { type: pci, id: one, map: ["node=pve1,path=0000:02:00.0,id=10de:0001"] }
  - { type: pci, id: two, map: ["node=pve1,path=0000:03:00.0,id=10de:0002"] }
  - { type: usb, id: one, map: ["node=pve1,id=1234:0001"] }
  - { type: usb, id: two, map: ["node=pve1,id=1234:0002"] }
  - { type: dir, id: one, map: ["node=pve1,path=/srv/a"] }
  - { type: dir, id: two, map: ["node=pve1,path=/srv/b"] }

pools: [{ id: a }, { id: b }]

guests:
  - type: qemu
    vmid: 9000
    count: 2
    node: pve1
    config:
      name: model-{n}
      template: 1
      cores: 4
      memory: 2048
      ostype: l26
      ciuser: ops
      scsi0: local-lvm:3
      ide2: local-lvm:cloudinit
      net0: virtio,bridge=vmbr0
  - type: lxc
    vmid: 9100
    count: 2
    node: pve1
    config: { hostname: "base-{n}", template: 1, ostype: debian, rootfs: "local-lvm:6", net0: "name=eth0,bridge=vmbr0" }
