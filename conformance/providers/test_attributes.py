"""Every argument of the two guests is set, changed and removed, each on a guest of its own."""

from typing import Any

import pytest

from peers.twins import steady
from providers.attributes import Trial, trials
from providers.workspace import CT, VM, Workspace, hcl

# Setting or changing one of these takes a new guest. No other may.
REPLACING = {
    VM: ("clone.", "template", "vm_id"),
    CT: (
        "clone.",
        "template",
        "vm_id",
        "unprivileged",
        "operating_system.template_file_id",
        "initialization.user_account.",
    ),
}
# These only steer the provider, and so leave no trace on the cluster.
STEERING = (
    "timeout_",
    "wait_for_ip",
    "agent.timeout",
    "migrate",
    "reboot",
    "_on_destroy",
    "mac_addresses",
    "clone.retries",
)
PARTS = 2


def pictures(space: Workspace) -> dict[str, Any]:
    rows = {row["vmid"]: row for row in space.sim.api.get("/cluster/resources", type="vm")}

    def picture(row: Any) -> Any:
        config = space.sim.api.get(f"/nodes/{row['node']}/{row['id']}/config", current=1)
        return steady(
            [row["node"], row.get("pool"), row["status"], row["vmid"], config.get("smbios1", "").split("-"), config]
        )

    return {name: picture(rows[it["vm_id"]]) for name, it in space.state().items()}


def name(trial: Trial) -> str:
    return trial.path.replace(".", "-")


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize(("resource", "program"), [(VM, "tofu"), (CT, "terraform")])
def test_each_step_settles_in_place(space: Workspace, resource: str, part: int) -> None:
    chosen, seen = trials(resource)[part::PARTS], []
    for step in range(4):
        ids = {name(it): {"vm_id": 100 + number} for number, it in enumerate(chosen) if it.path != "vm_id"}
        bodies = {name(it): ids.get(name(it), {}) | it.configs[step] for it in chosen}
        if step == 0 and "vm_id" in bodies:
            bodies["vm_id"] |= {"vm_id": 4999}
        said = space.apply("".join(f'resource "{resource}" "{key}" {{\n{hcl(it)}}}\n' for key, it in bodies.items()))
        replaced = [it.path for it in chosen if f"{resource}.{name(it)} must be replaced" in said]
        assert [path for path in replaced if not path.startswith(REPLACING[resource])] == []
        seen.append(pictures(space))
    idle = [it.path for it in chosen if seen[0][name(it)] == seen[1][name(it)] == seen[2][name(it)]]
    idle = [path for path in idle if not path.startswith(REPLACING[resource])]
    assert [path for path in idle if not any(word in path for word in STEERING)] == []
