//! Pools, nested ones included.

use crate::support::*;

#[tokio::test]
async fn a_nested_pool_needs_its_parent_and_keeps_it() {
    let cluster = Cluster::new();
    assert_eq!(
        refused!(cluster, "POST /pools poolid=shop/web"),
        "create pool failed: parent 'shop' of pool 'shop/web' does not exist"
    );
    ok!(cluster, "POST /pools poolid=shop");
    ok!(cluster, "POST /pools poolid=shop/web");
    assert_eq!(refused!(cluster, "POST /pools poolid=shop"), "create pool failed: pool 'shop' already exists");
    assert!(refused!(cluster, "DELETE /pools/shop").ends_with("(contains pool 'shop/web')"));
    ok!(cluster, "DELETE /pools poolid=shop/web");
    assert_eq!(column(&ok!(cluster, "GET /pools"), "poolid"), ["shop"]);
}

#[tokio::test]
async fn a_guest_is_in_one_pool_until_it_is_moved_or_destroyed() {
    let cluster = Cluster::new();
    assert_eq!(
        refused!(cluster, "POST {QEMU} vmid=100 pool=a"),
        "403 Permission check failed (pool 'a' does not exist)"
    );
    ok!(cluster, "POST /pools poolid=a");
    ok!(cluster, "POST /pools poolid=b");
    ok!(cluster, "POST {QEMU}/9000/clone newid=100 pool=a");
    assert!(refused!(cluster, "PUT /pools poolid=b vms=9000,100").ends_with("pool 'a' and 'allow-move' is not set"));
    assert_eq!(column(&ok!(cluster, "GET /cluster/resources type=vm"), "pool"), ["a", "null"]);
    ok!(cluster, "PUT /pools poolid=b vms=100 allow-move=1");
    assert_eq!(column(&ok!(cluster, "GET /pools poolid=b")[0]["members"], "id"), ["qemu/100"]);
    ok!(cluster, "DELETE /pools/a");
    ok!(cluster, "DELETE {VM}");
    ok!(cluster, "POST {QEMU} vmid=100");
    assert!(column(&ok!(cluster, "GET /pools/b")["members"], "id").is_empty());
}
