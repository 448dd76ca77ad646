"""Where the things that the suites need are. One that is missing fails the test."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def drover() -> Path:
    return _existing(ROOT / "target/debug/drover", "run `cargo build`")


def program(environment: str, name: str) -> Path:
    """A program in the virtual environment made from `requirements/ENVIRONMENT.txt`."""
    return _existing(ROOT / "target/conformance" / environment / "bin" / name, "run `conformance/install`")


def shared(name: str) -> Path:
    """A reference file, such as `proxmox/schema-9.json`."""
    return _existing(ROOT.parent / "shared" / name, "the folder `shared` belongs beside the checkout")


def _existing(path: Path, advice: str) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing: {advice}")
    return path
