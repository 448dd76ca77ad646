# A home lab: containers that share the node's folders and its graphics chip, and VMs that are given whole devices.
#
#   drover apply --sim -f examples/home-lab.yaml
#
# Proxmox lets only root@pam, with a password, use a node's paths: set DROVER_USER and DROVER_PASSWORD, not DROVER_TOKEN.
# `gpu` and `zigbee` are resource mappings, made under Datacenter > Resource Mappings. A token may use those.
fleet: home

vars:
  lan: 192.0.2

defaults:
  storage: local-lvm
  onboot: true

profiles:
  container:
    ostemplate: local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst
    features: nesting=1 # systemd needs it
    rootfs: {size: 8G}
    net0: {bridge: vmbr0, ip: dhcp}
    # ssh-public-keys: {from_file: ~/.ssh/id_ed25519.pub}
  vm:
    clone: debian-13
    full: true
    cpu: host
    ipconfig0: ip=dhcp
    ciuser: me
    # sshkeys: {from_file: ~/.ssh/id_ed25519.pub}

guests:
  dns:
    extends: container
    memory: 256M
    net0: {ip: "{{ lan }}.2/24", gw: "{{ lan }}.1"}
    startup: {order: 1} # first up when its node boots

  files:
    extends: container
    node: pve1 # a path means something on one node only
    mp0: /tank/media,mp=/srv/media # on the node, it belongs to user 100000, who is root in the container

  jellyfin:
    extends: container
    node: pve1
    cores: 4
    memory: 4G
    mp0: /tank/media,mp=/media,ro=1
    mp1: {size: 32G, mp: /var/lib/jellyfin, backup: true}
    dev0: /dev/dri/renderD128,gid=44 # for transcoding; 44 is the group `video`

  home-assistant: # goes to the node that has the stick
    extends: vm
    memory: 4G
    scsi0: {size: 32G}
    usb0: {mapping: zigbee}

  llm: # goes to the node that has the card
    extends: vm
    machine: q35
    cores: 8
    memory: 32G
    balloon: 0 # a VM with a PCI device holds all its memory
    scsi0: {size: 200G}
    hostpci0: {mapping: gpu, pcie: true}
