//! Opens non-blocking sockets, TCP or Unix, and finds out when they have connected.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use mio::net::TcpStream;
use socket2::{SockAddr, SockRef, Socket, Type};

/// All that is done with a connected socket is the same for both kinds, so one type serves.
pub(crate) type Stream = TcpStream;

pub(crate) fn connect(address: SocketAddr, local: Option<IpAddr>) -> io::Result<Stream> {
    match local {
        None => TcpStream::connect(address),
        Some(local) => connect_to(&address.into(), Some(SocketAddr::new(local, 0).into())),
    }
}

pub(crate) fn connect_unix(path: &Path) -> io::Result<Stream> {
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
    SockAddr::unix(path).and_then(|address| connect_to(&address, None)).map_err(named)
}

pub(crate) fn is_connected(stream: &Stream) -> io::Result<bool> {
    if let Some(error) = stream.take_error()? {
        return Err(error);
    }
    match SockRef::from(stream).peer_addr() {
        Ok(peer) if peer.is_unix() => Ok(true),
        Ok(_) => stream.set_nodelay(true).map(|()| true),
        Err(error) if error.kind() == io::ErrorKind::NotConnected => Ok(false),
        Err(error) => Err(error),
    }
}

/// Has the poller report the socket only when it holds this many bytes, or has ended. A kernel that
/// refuses reports every byte, as before.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither socket2 nor rustix has this option")]
pub(crate) fn set_low_water_mark(stream: &Stream, bytes: usize) {
    let (socket, bytes) = (std::os::fd::AsRawFd::as_raw_fd(stream), bytes as libc::c_int);
    let (value, size) = (std::ptr::from_ref(&bytes).cast(), size_of_val(&bytes) as libc::socklen_t);
    // SAFETY: the descriptor is open, and `value` points to `size` bytes that outlive the call.
    unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, size) };
}

/// Elsewhere the option is missing, or lowering it wakes nobody.
#[cfg(not(target_os = "linux"))]
pub(crate) fn set_low_water_mark(_: &Stream, _: usize) {}

pub(crate) fn is_out_of_descriptors(error: &io::Error) -> bool {
    cfg_select! {
        unix => { matches!(rustix::io::Errno::from_io_error(error), Some(rustix::io::Errno::MFILE | rustix::io::Errno::NFILE)) }
        _ => { error.raw_os_error() == Some(10024) } // WSAEMFILE
    }
}

fn connect_to(address: &SockAddr, local: Option<SockAddr>) -> io::Result<Stream> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    if let Some(local) = local {
        socket.bind(&local)?;
    }
    match socket.connect(address) {
        Err(error) if !is_under_way(&error) => Err(error),
        _ => Ok(TcpStream::from_std(socket.into())),
    }
}

fn is_under_way(error: &io::Error) -> bool {
    cfg_select! {
        unix => { rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::INPROGRESS) }
        _ => { error.kind() == io::ErrorKind::WouldBlock }
    }
}
