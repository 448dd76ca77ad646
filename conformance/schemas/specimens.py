"""Texts to probe patterns and formats with. A group begins with a good one, and goes on with its near relations."""

_LINES = r"""
100  99  0100  999999999  1000000000  100,101  100;x
192.0.2.1  192.0.2.256  192.0.2  192.0.02.1  192.0.2.1;192.0.2.2
2001:db8::1  2001:db8:::1  ::ffff:192.0.2.1  fe80::1%eth0  fe80::1%0  2001:db8::1%eth0
192.0.2.1/24  192.0.2.1/7  192.0.2.1/8  192.0.2.1/32  192.0.2.1/33  dhcp  manual  auto
2001:db8::1/64  2001:db8::1/7  2001:db8::1/8  2001:db8::1/128  2001:db8::1/129  dhcp  manual  auto
02:00:00:aa:00:01  03:00:00:AA:00:01  02:00:00:AA:00  02-00-00-AA-00-01
02:00:00  02  02:  03:00:00  02:00:00:00
local:vztmpl/a.tar.zst  local:8  l:8  local:  local-:8  /srv/a  none  cdrom
local:shared  1  local  local:shared,other  l:shared
ops@pve  ops@p  o:ps@pve  o/ps@pve  @pve  ops@pve,dev@pam  ops@example.org  ops
ops@pve!ci  ops@pve!c  ops@pve!1a  ops!ci
vm:100  ct:100  vm:x  other:100  100  vm:100,ct:101
pve1:2  pve1:x  pve1:2,pve2  pve_1:2
web  w  a.b  a_b  a-  -a  1a  a..b  a+b  a/b/c  a/b/c/d  a,bc  ab;cd  a%20b
8G  +8G  1.5T  8GiB  8GB  8.G  8P  8M
0-3  3-0  0-3,5  0-3;5  0-  1-2.3
10;20  10-20;30  10;
scsi0  scsi30  scsi31  net0  usb13  usb14  efidisk0  scsi0;net0  scsi0;floppy0
net0=1500  net0=1500,net1=9000  net0=
order=1,up=2,down=3  1  0  up=x  later=1
network,disk  0  1  cloudinit  floppy
host  7  8  64  65  Host  x86-64-v2-AES
Europe/Vienna  UTC  host  Etc/UTC  Mars/Olympus  europe/vienna
/dev/fuse  /dev/../etc  /dev/.  /srv/./a  ../a  socket  /dev/parport0  /dev/usb/lp1
/dev/parport0  /dev/usb/lp1  /dev/parport
/var/tmp/pveupload-0a  /var/tmp/pveupload-  /tmp/pveupload-0a
0000:03:00.0  03:00  03:00.0;04:00.1  0A:00.0  3:00.0
046d:c52b  0x046d:0xc52b  1-2.3  spice  046d:c52
1-2.3  1-2  1-2.  1
0x8086  8086  0x808
0x5000c500a1b2c3d4  0x5000c500a1b2c3d  5000c500a1b2c3d4
0660  660  0680
12345678-1234-1234-1234-123456789abc  0  1  2  12345678123412341234123456789abc
+aes;-pcid  +aes  aes  +avx2
q35  pc  pc-q35-9.0+pve1  pc-i440fx-8.1.pxe  virt-9.0  pc-q35-9  i440fx
cdn  cdna  cdnac  e
QUJD  QQ==  QQ===  abcdefghijkl  abcdefghijklm
noatime;nosuid  discard  noatime;  ro
images  iso,vztmpl  import  none  snippets  disks
ok  ERROR  warning,unknown  failed
VM.Audit  VM.Audit,Sys.Audit  Audit
web:ff0000:000000;db:00ff00  web:ff0000  web:ff00
A=b  A=  =b
http://127.0.0.1:1/a  https://127.0.0.1:1/a  ftp://127.0.0.1:1/a
2030-01-02T03:04:05  now  2030-01-02  2030-01
"""

GROUPS = [line.split() for line in _LINES.strip().splitlines()]
