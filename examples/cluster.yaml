# A cluster for the simulator:  drover sim serve --cluster examples/cluster.yaml
format: 1

nodes:
  - name: pve{n}
    count: 4
    cpus: 64
    memory: 512G
    bridges: [vmbr0, vmbr1]

storages:
  - id: local
    type: dir
    content: [iso, vztmpl, import, backup]
    size: 100G
    files:
      - { name: vztmpl/debian-12-standard_12.7-1_amd64.tar.zst, size: 120M }
      - { name: import/debian-13-genericcloud-amd64.qcow2, size: 320M, disk: 3G }
  - { id: ceph, type: rbd, size: 40T }
  - { id: tank, type: zfspool, size: 8T, nodes: [pve1, pve2] }

pools:
  - { id: web, comment: Front ends }

groups: [operators]

users:
  - id: ops@pve
    password: only-for-the-simulator
    groups: [operators]
    tokens:
      - { name: ci, secret: 00000000-0000-4000-8000-000000000000, privsep: false }

acl:
  - { path: /pool/web, roles: [PVEVMAdmin, PVEPoolUser], groups: [operators] }
  - { path: /storage, roles: [PVEDatastoreUser], groups: [operators] }
  - { path: /sdn/zones/localnetwork, roles: [PVESDNUser], groups: [operators] }

guests:
  - type: qemu
    vmid: 9000
    node: pve1
    config:
      name: debian-13
      template: 1
      ostype: l26
      boot: order=scsi0
      scsi0: ceph:3
      ide2: ceph:cloudinit
      net0: virtio,bridge=vmbr0

  # 200 VMs, 1000 to 1199, dealt out over all the nodes.
  - type: qemu
    vmid: 1000
    count: 200
    pool: web
    running: true
    config:
      name: web-{n}
      memory: 2048
      boot: order=scsi0
      scsi0: ceph:16
      net0: virtio,bridge=vmbr0

  - type: lxc
    vmid: 2000
    count: 20
    node: [pve1, pve2]
    config:
      hostname: cache-{n}
      ostype: debian
      rootfs: tank:4
      net0: name=eth0,bridge=vmbr1,ip=10.0.1.{n}/24
