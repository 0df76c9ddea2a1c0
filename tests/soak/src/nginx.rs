//! An nginx with a master process and one worker, which can be reloaded, frozen and killed.

use std::fs;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::LazyLock;

use okwire_testkit::{Daemon, Identity, Site, eventually, find_program};
use rustix::process::{Pid, Signal, kill_process};

/// The sizes of the files that are served as `/files/SIZE`.
pub const SMALL: [usize; 6] = [1, 31, 500, 1460, 4096, 16_385];
pub const MEDIUM: usize = 100_000;
pub const LARGE: usize = 2_000_000;

pub struct Nginx {
    daemon: Daemon,
    command: Command,
    pub http1: [SocketAddr; 2],
    pub http2: SocketAddr,
    /// Offers both versions.
    pub tls: SocketAddr,
}

/// The file of this size. Each begins elsewhere, so that none is the start of another.
pub fn contents(size: usize) -> &'static [u8] {
    static TEXT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let mut random = fastrand::Rng::with_seed(0);
        (0..LARGE + 997).map(|_| random.lowercase() as u8).collect()
    });
    &TEXT[size % 997..][..size]
}

impl Nginx {
    /// It closes a connection after this many requests.
    pub fn start(requests: u32) -> Self {
        let mut site = Site::default();
        let [first, second, http2, tls] = [(); 4].map(|()| site.address());
        site.write("certificate.pem", Identity::local().certificate_pem());
        site.write("key.pem", Identity::local().key_pem());
        for size in SMALL.into_iter().chain([MEDIUM, LARGE]) {
            site.write(&format!("www/files/{size}"), contents(size));
        }
        // `user` counts only for root, whose worker could otherwise not enter the directory.
        let config = format!(
            "daemon off;
            user root;
            pid nginx.pid;
            events {{ worker_connections 400; }}
            http {{
                access_log off;
                client_body_temp_path temp;
                fastcgi_temp_path temp;
                proxy_temp_path temp;
                scgi_temp_path temp;
                uwsgi_temp_path temp;
                ssl_certificate certificate.pem;
                ssl_certificate_key key.pem;
                ssl_protocols TLSv1.2 TLSv1.3;
                keepalive_requests {requests};
                absolute_redirect off;
                server {{
                    listen {first};
                    listen {second};
                    listen {http2} http2;
                    listen {tls} ssl http2;
                    root www;
                    location /gzip/ {{ alias www/files/; gzip on; gzip_types *; }}
                    location /slow/ {{ alias www/files/; limit_rate 1k; }}
                    location /moved/ {{ rewrite ^/moved/(.*) /files/$1 redirect; }}
                    location /uploads/ {{ dav_methods PUT; create_full_put_path on; }}
                }}
            }}"
        );
        let mut command = Command::new(find_program("nginx").expect("the soak needs nginx"));
        command.args(["-e", "stderr", "-p"]).arg(site.directory());
        command.arg("-c").arg(site.write("nginx.conf", config));
        let daemon = Daemon::start(site, &mut command);
        Self { daemon, command, http1: [first, second], http2, tls }
    }

    /// Returns when the old worker has finished its requests and gone.
    pub fn reload(&self) {
        self.replace_the_worker(|| signal(self.master(), Signal::HUP));
    }

    /// Returns when the master has started another.
    pub fn kill_the_worker(&self) {
        self.replace_the_worker(|| self.signal_the_worker(Signal::KILL));
    }

    pub fn signal_the_worker(&self, which: Signal) {
        self.workers().into_iter().for_each(|worker| signal(worker, which));
    }

    pub fn kill(&mut self) {
        // A master that is running would replace its worker.
        signal(self.master(), Signal::STOP);
        self.signal_the_worker(Signal::KILL);
        self.daemon.stop();
    }

    pub fn restart(&mut self) {
        self.daemon.restart(&mut self.command);
    }

    fn replace_the_worker(&self, cause: impl FnOnce()) {
        eventually("nginx has a worker", || self.workers().len() == 1);
        let old = self.workers();
        cause();
        eventually(
            "the worker is replaced",
            || matches!(self.workers()[..], [new] if new != old[0]),
        );
    }

    fn master(&self) -> Pid {
        Pid::from_raw(self.daemon.id().try_into().unwrap()).unwrap()
    }

    fn workers(&self) -> Vec<Pid> {
        let id = self.daemon.id();
        let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap();
        children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        if self.daemon.is_running() {
            self.kill();
        }
    }
}

fn signal(process: Pid, signal: Signal) {
    kill_process(process, signal).unwrap();
}
