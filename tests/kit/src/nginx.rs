//! nginx, in the clear and over TLS.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use crate::{Daemon, Identity, Site, find_program};

/// One nginx that serves the same site on a clear port and on a TLS port, where it presents
/// [`Identity::local`].
pub struct Nginx {
    daemon: Daemon,
    clear: SocketAddr,
    secure: SocketAddr,
}

impl Nginx {
    /// Starts nginx with `directives` added to its `server` block. Returns `None` if it is not
    /// installed: see [`find_program`].
    pub fn start(directives: &str) -> Option<Self> {
        Self::start_with("", directives)
    }

    /// The same, with flags such as `http2` added to both `listen` directives.
    pub fn start_with(listen_flags: &str, directives: &str) -> Option<Self> {
        let program = find_program("nginx")?;
        let mut site = Site::default();
        let (clear, secure) = (site.address(), site.address());
        site.write("certificate.pem", Identity::local().certificate_pem());
        site.write("key.pem", Identity::local().key_pem());
        let config = format!(
            "daemon off;
            master_process off;
            pid nginx.pid;
            events {{ worker_connections 1000; }}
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
                server {{
                    listen {clear} {listen_flags};
                    listen {secure} ssl {listen_flags};
                    root www;
                    {directives}
                }}
            }}"
        );
        let mut command = Command::new(program);
        command.args(["-e", "stderr", "-p"]).arg(site.directory());
        command.arg("-c").arg(site.write("nginx.conf", config));
        Some(Self { daemon: Daemon::start(site, &mut command), clear, secure })
    }

    /// The URL of `path` on the TLS port or on the clear one.
    pub fn url(&self, tls: bool, path: &str) -> String {
        crate::url(tls, if tls { self.secure } else { self.clear }, path)
    }

    /// Puts a file where it is served as `/name`.
    pub fn publish(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.daemon.site().write(&format!("www/{name}"), contents);
    }

    /// The file behind `/name`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.daemon.site().directory().join("www").join(name)
    }

    /// Kills nginx, as a crash would.
    pub fn stop(&mut self) {
        self.daemon.stop();
    }
}
