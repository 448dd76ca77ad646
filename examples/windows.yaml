# A VM that Windows 11 installs on: UEFI with Secure Boot, a TPM, and CDs with the installer and the VirtIO drivers.
#
#   drover apply --sim -f examples/windows.yaml
#
# Start it from its console, where the installer asks for a key press. It sees the disk once it has loaded
# vioscsi\w11\amd64 from the second CD. Afterwards, set `ide0` and `ide2` to `none,media=cdrom`, which ejects them.
fleet: desktops

images:
  windows:
    url: https://example.org/Win11_English_x64.iso # for your own download, write `file: ~/Downloads/...` instead
  drivers:
    url: https://fedorapeople.org/groups/virt/virtio-win/direct-downloads/stable-virtio/virtio-win.iso

guests:
  win11:
    state: stopped # take this out once it is installed, or the next apply shuts it down
    storage: local-lvm
    ostype: win11
    machine: q35
    bios: ovmf
    efidisk0: {efitype: 4m, pre-enrolled-keys: true}
    tpmstate0: {version: v2.0}
    cpu: x86-64-v3
    cores: 4
    memory: 8G
    agent: true # virtio-win-guest-tools.exe, on the second CD, installs it
    net0: {bridge: vmbr0}
    scsihw: virtio-scsi-single
    scsi0: {size: 80G, discard: "on", iothread: true, ssd: true}
    ide2: {image: windows}
    ide0: {image: drivers}
    boot: [scsi0, ide2] # the empty disk is passed over until Windows is on it
