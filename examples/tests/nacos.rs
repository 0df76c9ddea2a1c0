//! The `nacos` example against a three-node r-nacos cluster.

use okwire_testkit::{Rnacos, eventually};

use crate::run;

#[test]
fn new_processes_get_past_a_frozen_node_and_read_the_snapshot_when_all_are_down() {
    let Some(mut rnacos) = Rnacos::cluster(3) else { return };
    let (servers, home) = (rnacos.servers(), tempfile::tempdir().unwrap());
    let nacos = |arguments: &[&str]| {
        run("nacos", &[&["--folder", home.path().to_str().unwrap(), &servers], arguments].concat())
    };
    nacos(&["get", "app.toml"]).failed_with("no such config");
    nacos(&["watch", "../app.toml"]).failed_with("dataId");

    rnacos.nodes[2].freeze();
    for value in ["-1", "名前 = \"a+b & c\"\r\n", "3", "4", "last"] {
        assert_eq!(nacos(&["publish", "app.toml", value]).success(), "");
        eventually("the value is read", || nacos(&["get", "app.toml"]).stdout == value);
    }

    rnacos.nodes.iter_mut().for_each(|node| node.kill());
    let offline = nacos(&["get", "app.toml"]);
    assert!(offline.success() == "last" && offline.stderr.contains("from the snapshot"));
    nacos(&["get", "other.toml"]).failed_with("refused");
}
