"""Serves fakepve on the loopback port given, and prints how to reach it. It runs in fakepve's own environment."""

import asyncio
import hashlib
import json
import ssl
import sys
import tempfile
from importlib import import_module
from pathlib import Path

TOKEN_ID, TOKEN_SECRET = "root@pam!test", "0a1b2c3d-0000-4000-8000-000000000000"


async def main(port: int) -> None:
    fake = import_module("fakepve").FakePve(host="127.0.0.1", port=port)
    fake.time_scale = 0
    fake.apitokens[TOKEN_ID] = TOKEN_SECRET
    fake.add_node("pve1")
    fake.storages["local"]["content"] += ",import"
    fake.store_file("local", "debian-12-standard_12.7-1_amd64.tar.zst", 1 << 20, "vztmpl")
    fake.store_file("local", "debian-13-genericcloud-amd64.qcow2", 1 << 20, "import")
    with tempfile.TemporaryDirectory() as folder:
        certificate, key, _ = import_module("fakepve.certs").make_cert(folder)
        fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(Path(certificate).read_text())).digest().hex(":")
        await fake.start(certificate, key)
    print(json.dumps({"fingerprint": fingerprint, "token": f"{TOKEN_ID}={TOKEN_SECRET}"}), flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
