"""The image as a file system."""

import pytest

from seed.conftest import Vm

TEXT = "#cloud-config\n# Grüße, {{ and }} 0123\npackages: [htop]\n"


def test_it_is_the_cd_that_cloud_init_looks_for(vm: Vm) -> None:
    image = vm.apply(TEXT, net0="virtio,bridge=vmbr0")
    assert (image.blkid()["TYPE"], image.blkid()["LABEL"]) == ("iso9660", "CIDATA")
    files = image.files()
    assert sorted(files) == ["meta-data", "network-config", "user-data", "vendor-data"]
    assert files["user-data"] == TEXT.encode()
    assert image.files(without="rockridge") == image.files(without="joliet") == files


@pytest.mark.parametrize("release", [9])
def test_large_user_data_arrives_whole(vm: Vm) -> None:
    text = "#!/bin/sh\n" + "".join(f"echo {number}\n" for number in range(90_000))
    assert vm.apply(text).files()["user-data"] == text.encode()


@pytest.mark.parametrize("release", [9])
def test_the_password_is_nowhere_in_it(vm: Vm) -> None:
    image = vm.apply(TEXT, cipassword="correct horse")
    assert b"$6$" in image.files()["vendor-data"]
    assert b"correct horse" not in image.path.read_bytes()
