- hosts: localhost
  gather_facts: false
  module_defaults:
    community.general.proxmox: "{{ login }}"
    community.general.proxmox_kvm: "{{ login }}"
  tasks:
    - community.general.proxmox: {hostname: web, state: stopped}
    - community.general.proxmox: {hostname: web, state: absent}
    - community.general.proxmox_kvm: {name: db, state: absent, force: true}
