//! Real server programs, run as children of the test.

use std::fs::{self, File};
use std::io::Write;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, io, thread};

use tempfile::TempDir;

use crate::{ClosedPort, eventually};

/// Looks for a program on `PATH`. If it is missing, this says that the test was skipped, or
/// panics if `OKWIRE_REQUIRE_PROGRAMS` is set, as it is under `tests/run`.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps servers in a directory that is not on an ordinary user's PATH.
    let directories = env::split_paths(&path).chain(["/usr/sbin".into()]);
    directories.map(|directory| directory.join(name)).find(|file| file.is_file()).or_else(|| {
        assert!(env::var_os("OKWIRE_REQUIRE_PROGRAMS").is_none(), "{name} is not installed");
        skip(&format!("{name} is not installed"))
    })
}

/// Says that the running test is skipped and why, and returns `None`.
pub fn skip<T>(reason: &str) -> Option<T> {
    // The test harness would swallow `eprintln!` from a test that passes.
    _ = writeln!(
        io::stderr(),
        "skipped {}: {reason}",
        thread::current().name().unwrap_or("a test")
    );
    None
}

/// A temporary directory and free loopback ports for one [`Daemon`].
pub struct Site {
    directory: TempDir,
    ports: Vec<ClosedPort>,
}

impl Default for Site {
    fn default() -> Self {
        Self { directory: TempDir::with_prefix("okwire-").unwrap(), ports: Vec::new() }
    }
}

impl Site {
    /// The directory, which is also the daemon's working directory.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Writes a file below the directory and returns its full path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.directory().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Reserves an address for the daemon to listen on, with `SO_REUSEADDR` as servers do.
    pub fn address(&mut self) -> SocketAddr {
        let port = ClosedPort::reserve();
        let address = port.address();
        self.ports.push(port);
        address
    }
}

/// A running server process. Dropping it kills the process and removes its directory. If the test
/// is failing, its output is printed first.
pub struct Daemon {
    child: Child,
    site: Site,
    addresses: Vec<SocketAddr>,
}

const OUTPUT: &str = "output.log";

impl Daemon {
    /// Runs `command`, which must stay in the foreground as one process, and waits until it
    /// listens on every address that the site gave out.
    pub fn start(mut site: Site, command: &mut Command) -> Self {
        let addresses = site.ports.iter().map(ClosedPort::address).collect();
        if !cfg!(target_os = "linux") {
            // Only Linux lets a server listen on a port that is still held.
            site.ports.clear();
        }
        let output = File::create(site.directory().join(OUTPUT)).unwrap();
        command.current_dir(site.directory()).stdin(Stdio::null());
        let child = command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap();
        let mut daemon = Self { child, site, addresses };
        daemon.wait_until_it_listens(command);
        daemon
    }

    /// Stops it, and runs the command that it was started with again.
    pub fn restart(&mut self, command: &mut Command) {
        self.stop();
        self.child = command.spawn().unwrap();
        self.wait_until_it_listens(command);
    }

    /// Its process's id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether the process has yet to exit.
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Its directory and ports.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// What it has written to standard output and standard error.
    pub fn output(&self) -> String {
        let bytes = fs::read(self.site.directory().join(OUTPUT)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Kills the process. On Linux its ports stay reserved, and refuse connections.
    pub fn stop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    fn wait_until_it_listens(&mut self, command: &Command) {
        eventually(&format!("{command:?} listens"), || {
            assert!(self.is_running(), "{command:?} has exited");
            self.addresses.iter().all(|address| TcpStream::connect(address).is_ok())
        });
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.stop();
        if thread::panicking() {
            eprintln!("The server's output:\n{}", self.output());
        }
    }
}
