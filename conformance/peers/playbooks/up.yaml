# The new generation redirects these names to community.proxmox.
- hosts: localhost
  gather_facts: false
  module_defaults:
    community.general.proxmox: "{{ login }}"
    community.general.proxmox_kvm: "{{ login }}"
  tasks:
    - community.general.proxmox:
        node: pve1
        hostname: web
        ostemplate: "{{ ostemplate }}"
        storage: local-lvm
        features: [nesting=1]
    - community.general.proxmox: {hostname: web, state: started}
    - community.general.proxmox_kvm: {node: pve1, clone: debian-13, name: db, newid: 200, target: pve2}
    - community.general.proxmox_kvm: {name: db, state: started}
