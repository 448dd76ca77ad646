# A template made from a cloud image, and its clones. The template is made first, and never started.
#
#   drover apply --sim -f examples/template.yaml
fleet: builders

images:
  ubuntu:
    url: https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img

guests:
  ubuntu-24-04:
    template: true
    vmid: 9100
    image: ubuntu
    storage: shared # so that every node can have linked clones of it
    scsi0: {size: 10G, discard: "on"}
    cores: 2
    memory: 2G
    net0: {bridge: vmbr0}
    ipconfig0: ip=dhcp
    ciuser: ops
    # sshkeys: {from_file: ~/.ssh/id_ed25519.pub}

  runner-(1..3): # linked clones, which store only what differs from the template
    clone: ubuntu-24-04
    memory: 4G

  cache: # a full copy, which does not depend on the template
    clone: ubuntu-24-04
    full: true
    storage: local-lvm
    scsi1: {size: 200G, backup: false}
