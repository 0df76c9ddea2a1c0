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
