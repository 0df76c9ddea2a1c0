//! r-nacos, an independent server for Nacos's v1 API.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use crate::{Daemon, PATIENCE, Site, find_program};

/// The nodes of one r-nacos cluster.
pub struct Rnacos {
    /// In the order that they joined.
    pub nodes: Vec<RnacosNode>,
}

/// One r-nacos process.
pub struct RnacosNode {
    daemon: Daemon,
    address: SocketAddr,
}

impl Rnacos {
    /// Starts this many nodes, and waits until each takes writes and serves the others'. `None` if
    /// r-nacos is not installed.
    pub fn cluster(size: usize) -> Option<Self> {
        Self::start(size, &[], |cluster| {
            cluster.nodes.iter().enumerate().all(|(index, node)| {
                let key = format!("/nacos/v1/cs/configs?group=G&dataId=ready{index}");
                let is_read =
                    |node: &RnacosNode| node.ask(&format!("GET {key}")).ends_with("ready");
                cluster
                    .comes_to(|| node.ask(&format!("POST {key}&content=ready")).ends_with("true"))
                    && cluster.comes_to(|| cluster.nodes.iter().all(is_read))
            })
        })
    }

    /// Starts one node whose tokens last this many seconds.
    pub fn with_login(username: &str, password: &str, token_seconds: u32) -> Option<Self> {
        let settings = [
            ("RNACOS_ENABLE_OPEN_API_AUTH", "true"),
            ("RNACOS_INIT_ADMIN_USERNAME", username),
            ("RNACOS_INIT_ADMIN_PASSWORD", password),
            ("RNACOS_API_LOGIN_TIMEOUT", &token_seconds.to_string()),
            ("RNACOS_API_LOGIN_ONE_MINUTE_LIMIT", "1000000"),
        ];
        let login = format!("POST /nacos/v1/auth/login?username={username}&password={password}");
        Self::start(1, &settings, |cluster| {
            cluster.comes_to(|| cluster.nodes[0].ask(&login).contains("accessToken"))
        })
    }

    /// r-nacos races with itself as it starts, and on a loaded machine sometimes loses. Such a
    /// cluster is thrown away.
    fn start(
        size: usize,
        settings: &[(&str, &str)],
        is_ready: impl Fn(&Self) -> bool,
    ) -> Option<Self> {
        let program = find_program("rnacos")?;
        let started = (0..5).find_map(|_| Self::launch(&program, size, settings).filter(&is_ready));
        Some(started.expect("r-nacos failed to start five times"))
    }

    fn launch(program: &Path, size: usize, settings: &[(&str, &str)]) -> Option<Self> {
        let (mut cluster, mut first_grpc) = (Self { nodes: Vec::new() }, None);
        for id in 1..=size {
            let mut site = Site::default();
            let (address, grpc) = (site.address(), site.address());
            let mut command = Command::new("sh");
            command.args(["-c", "echo $$ > pid; exec \"$0\""]).arg(program);
            // Left to itself it listens on every interface, keeps its data in the home folder, and
            // connects to the instances that are registered with it.
            command.envs(settings.iter().copied()).envs([
                ("RNACOS_SDK_HOST", "127.0.0.1"),
                ("RNACOS_CONSOLE_HOST", "127.0.0.1"),
                ("RNACOS_HTTP_CONSOLE_PORT", "0"),
                ("RNACOS_HTTP_PORT", &address.port().to_string()),
                ("RNACOS_GRPC_PORT", &grpc.port().to_string()),
                ("RNACOS_DATA_DIR", site.directory().join("data").to_str().unwrap()),
                ("RNACOS_NAMING_PERPETUAL_INSTANCE_PROBE_INTERVAL_SECOND", "0"),
                ("RNACOS_HTTP_WORKERS", "1"),
                ("RNACOS_RAFT_NODE_ID", &id.to_string()),
                ("RNACOS_RAFT_NODE_ADDR", &grpc.to_string()),
                ("RUST_LOG", "warn"),
            ]);
            match first_grpc.get_or_insert(grpc) {
                first if *first == grpc => command.env("RNACOS_RAFT_AUTO_INIT", "true"),
                first => command.env("RNACOS_RAFT_JOIN_ADDR", first.to_string()),
            };
            cluster.nodes.push(RnacosNode { daemon: Daemon::start(site, &mut command), address });
            if !cluster.comes_to(|| cluster.nodes[id - 1].is_settled_among(id)) {
                return None;
            }
        }
        Some(cluster)
    }

    /// Waits for a condition. False if a node crashes, or it does not come.
    fn comes_to(&self, condition: impl Fn() -> bool) -> bool {
        let start = Instant::now();
        let has_crashed = |node: &RnacosNode| node.daemon.output().contains("panicked");
        while start.elapsed() < PATIENCE && !self.nodes.iter().any(has_crashed) {
            if condition() {
                return true;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        false
    }

    /// The list of all nodes.
    pub fn servers(&self) -> String {
        self.nodes.iter().map(|node| node.address.to_string()).collect::<Vec<_>>().join(",")
    }
}

impl RnacosNode {
    /// Where its HTTP API is.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Kills it.
    pub fn kill(&mut self) {
        self.daemon.stop();
    }

    /// Stops the process: it takes connections, and answers nothing.
    pub fn freeze(&self) {
        let mut command = Command::new("sh");
        command.args(["-c", "kill -STOP $(cat pid)"]).current_dir(self.daemon.site().directory());
        assert!(command.status().unwrap().success());
    }

    /// Whether it knows of a leader, and of `size` members with no change under way.
    fn is_settled_among(&self, size: usize) -> bool {
        let metrics = self.ask("GET /nacos/v1/raft/metrics");
        let members = metrics.split_once("\"members\":[").and_then(|(_, it)| it.split_once(']'));
        // With login on, the metrics are not shown.
        metrics.contains(" 403 ")
            || (members.is_some_and(|(members, _)| members.split(',').count() == size)
                && metrics.contains("\"members_after_consensus\":null")
                && !metrics.contains("\"current_leader\":null"))
    }

    /// The whole reply to a request line, or as much of it as comes.
    fn ask(&self, line: &str) -> String {
        let (mut stream, mut reply) = (TcpStream::connect(self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(Duration::from_secs(2))).unwrap();
        let head = "host: rnacos\r\nconnection: close\r\ncontent-length: 0";
        write!(stream, "{line} HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
        _ = stream.read_to_string(&mut reply);
        reply
    }
}
