# A k3s cluster from Debian's cloud image: three control planes that HA keeps on different nodes, and workers.
#
#   K3S_TOKEN=a-long-secret drover apply --sim -f examples/kubernetes.yaml
#
# Keep the token: it is part of the user data, and other user data makes cloud-init run its first boot again.
fleet: k3s

vars:
  workers: 3 # `--var workers=5` adds two
  lan: 192.0.2

images:
  debian:
    url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2
    # checksum: sha512:...

defaults:
  image: debian
  pool: k3s
  cpu: x86-64-v2-AES # not `host`, so that a VM can move between unlike nodes
  agent: true
  net0: {bridge: vmbr0}
  nameserver: "{{ lan }}.1"
  ciuser: ops
  # sshkeys: {from_file: ~/.ssh/id_ed25519.pub}
  user_data:
    packages: [curl, qemu-guest-agent]
    write_files:
      - {path: /etc/k3s-token, permissions: "0600", content: {from_env: K3S_TOKEN}}
    runcmd:
      - systemctl start qemu-guest-agent
      - >-
        curl -sfL https://get.k3s.io | sh -s - {{ 'agent' if 'worker' in name else 'server' }}
        --token-file /etc/k3s-token
        {{ '--cluster-init' if name == 'control-1' else '--server https://' ~ lan ~ '.11:6443' }}

guests:
  control-(1..3):
    storage: shared # HA can restart a VM elsewhere only if its disks are there too
    ha: true
    spread: control # losing a node must not cost etcd its majority
    cores: 2
    memory: 4G
    scsi0: {size: 20G}
    ipconfig0: "ip={{ lan }}.{{ 10 + index }}/24,gw={{ lan }}.1"

  worker-(1..{{ workers }}): # Kubernetes replaces a lost worker's pods, so these need no HA
    storage: local-lvm
    after: control-*
    onboot: true
    cores: 4
    memory: 8G
    scsi0: {size: 60G, discard: "on"}
    ipconfig0: "ip={{ lan }}.{{ 20 + index }}/24,gw={{ lan }}.1"
