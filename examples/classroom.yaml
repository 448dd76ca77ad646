# A VM for each student in a list. They are linked clones, so each takes seconds and almost no space.
#
#   drover apply --sim -f examples/classroom.yaml
#   drover rebuild --sim -f examples/classroom.yaml lab-ada   # a fresh disk for one student
#   drover destroy --sim -f examples/classroom.yaml           # at the end of term
#
# A student who is added to the list gets a VM. One who is taken off keeps theirs until it is destroyed by name.
fleet: linux-101

guests:
  "lab-{{ item.login }}":
    each: lists/students.yaml
    clone: debian-13
    pool: linux-101 # one permission on the pool lets an assistant look after them all
    memory: "{{ item.memory | default('2G') }}"
    scsi0: {size: 10G}
    net0: {bridge: vmbr1, rate: 10} # MB/s, so that nobody takes the whole line
    # By seat and not by `index`, which would change for everyone below a student who leaves.
    ipconfig0: "ip=192.0.2.{{ 100 + item.seat }}/24,gw=192.0.2.1"
    ciuser: "{{ item.login }}"
    # sshkeys: {from_file: "keys/{{ item.login }}.pub"}
