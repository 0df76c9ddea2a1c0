//! nginx and h2o, set up for one workload and listening on loopback only.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use bench_measure::{Job, Protocol, REPLY_HEADERS, Shape};

use crate::{Machine, Site};

#[derive(Clone, Copy)]
pub enum Software {
    Nginx,
    /// Gathers many HTTP/2 replies into one write, where nginx sends each alone.
    H2o,
}

impl Software {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nginx => "nginx",
            Self::H2o => "h2o",
        }
    }
}

/// One single-threaded server process, stopped on drop.
pub struct Server {
    process: Child,
    shape: Shape,
    addresses: Vec<SocketAddr>,
    site: Site,
}

impl Server {
    pub fn start(machine: &Machine, software: Software, shape: Shape) -> Result<Self> {
        let site = Site::new(&shape)?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let address = |host| ([127, 0, (host / 250) as u8, (host % 250 + 1) as u8], port).into();
        let addresses: Vec<SocketAddr> = (0..shape.hosts).map(address).collect();

        let folder = site.folder().display().to_string();
        let (config, log) = (site.folder().join("config"), site.folder().join("log"));
        let mut command = machine.server(software.name());
        match software {
            Software::Nginx => {
                fs::write(&config, nginx_config(&shape, &addresses, &folder))?;
                command.args(["-e", "stderr", "-p", &folder]);
            }
            Software::H2o => fs::write(&config, h2o_config(&shape, port, &folder)?)?,
        }
        command.arg("-c").arg(config).stdout(Stdio::null()).stderr(fs::File::create(&log)?);
        let mut server = Self { process: command.spawn()?, shape, addresses, site };

        let started = Instant::now();
        while TcpStream::connect(server.addresses[shape.hosts - 1]).is_err() {
            if server.process.try_wait()?.is_some() || started.elapsed() > Duration::from_secs(10) {
                let (name, log) = (software.name(), fs::read_to_string(log)?);
                bail!("{name} did not start (on Debian: apt-get install {name}): {}", log.trim());
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }

    /// The workload, aimed at this server.
    pub fn job(&self, duration: Duration) -> Job {
        Job {
            shape: self.shape,
            addresses: self.addresses.clone(),
            path: Site::PATH.into(),
            root_certificate: self.site.root_certificate(),
            duration,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the server has gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn nginx_config(shape: &Shape, addresses: &[SocketAddr], folder: &str) -> String {
    let ssl = if shape.tls { "ssl" } else { "" };
    let http2 = if shape.protocol == Protocol::Http2 { "http2" } else { "" };
    let listen = |address| format!("listen {address} {ssl} {http2} backlog=4096;\n");
    let listen: String = addresses.iter().map(listen).collect();

    let mut rules = String::new();
    if shape.many_headers {
        rules.extend(REPLY_HEADERS.map(|(name, value)| format!("add_header {name} '{value}';\n")));
    }
    if shape.gzip {
        rules += "gzip_static on;\n";
    }
    if shape.new_connections {
        rules += "keepalive_timeout 0;\n";
    }
    if shape.upload > 0 {
        // A file's handler answers without waiting for the body. The proxy reads it all first.
        rules += &format!(
            "if ($content_length != {}) {{ return 400; }}
            proxy_pass http://files;
            proxy_method GET;
            proxy_http_version 1.1;
            proxy_pass_request_body off;
            proxy_set_header Content-Length '';
            proxy_set_header Connection '';",
            shape.upload
        );
    }
    let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|module| format!("{module}_temp_path {module};\n"))
        .concat();
    let body_buffer = shape.upload.max(8192);
    format!(
        "daemon off;
        master_process off;
        pid nginx.pid;
        events {{ worker_connections 16384; multi_accept on; }}
        http {{
            {temp_paths}
            access_log off;
            default_type application/json;
            root www;
            open_file_cache max=16;
            output_buffers 2 256k;
            keepalive_requests 2000000000;
            http2_max_concurrent_streams 4096;
            client_max_body_size 0;
            client_body_buffer_size {body_buffer};
            ssl_protocols TLSv1.3;
            ssl_certificate server.pem;
            ssl_certificate_key server.key;
            upstream files {{ server unix:{folder}/files; keepalive 128; }}
            server {{ listen unix:{folder}/files; }}
            server {{ {listen} location / {{ {rules} }} }}
        }}"
    )
}

fn h2o_config(shape: &Shape, port: u16, folder: &str) -> Result<String> {
    ensure!(shape.hosts == 1 && !shape.new_connections, "only nginx is set up for this workload");
    let mut listen = format!("host: 127.0.0.1, port: {port}");
    if shape.tls {
        listen += &format!(
            ", ssl: {{ certificate-file: {folder}/server.pem, key-file: {folder}/server.key,
            ocsp-update-interval: 0, neverbleed: OFF }}"
        );
    }
    let mut rules = match shape.upload {
        0 => format!("file.dir: {folder}/www, file.send-compressed: ON"),
        // h2o reads the whole body before it calls a handler.
        upload => format!(
            r#"mruby.handler: "proc {{ |env|
            [env['CONTENT_LENGTH'] == '{upload}' ? 200 : 400, {{}}, ['r' * {}]] }}""#,
            shape.reply
        ),
    };
    if shape.many_headers {
        rules.extend(REPLY_HEADERS.map(|(name, value)| format!(", header.add: '{name}: {value}'")));
    }
    Ok(format!(
        "{{ num-threads: 1, listen: {{ {listen} }},
        hosts: {{ default: {{ paths: {{ /: {{ {rules} }} }} }} }} }}"
    ))
}
