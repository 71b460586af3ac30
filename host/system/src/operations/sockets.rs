//! The operations on sockets. A plugin can connect, and cannot listen.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use hostctl_lowstate::CommandLimits;
use hostctl_lowstate::operation::{Address, Handle};
use hostctl_value::Value;
use rustix::io::Errno;

use super::answer::{Performed, checked, path, within};
use super::handles;

/// Tries each of a host's addresses, and gives the last error.
fn first_of<T: Into<OwnedFd>>(
    host: &str,
    port: u16,
    connect: impl Fn(SocketAddr) -> io::Result<T>,
) -> io::Result<OwnedFd> {
    let none = Err(Errno::HOSTUNREACH.into());
    let mut addresses = (host, port).to_socket_addrs()?;
    addresses
        .by_ref()
        .fold(none, |so_far: io::Result<T>, address| so_far.or_else(|_| connect(address)))
        .map(Into::into)
}

pub fn connect(
    address: &Address,
    timeout: Option<Duration>,
    limits: Option<CommandLimits>,
) -> Performed {
    let socket = within(limits, timeout, |timeout| {
        let connected = match address {
            Address::Unix(at) => UnixStream::connect(path(at)).map(OwnedFd::from),
            Address::Tcp(host, port) => first_of(host, *port, |peer| {
                let socket = match timeout {
                    Some(timeout) => TcpStream::connect_timeout(&peer, timeout),
                    None => TcpStream::connect(peer),
                }?;
                socket.set_nodelay(true).map(|()| socket)
            }),
            Address::Udp(host, port) => first_of(host, *port, |peer| {
                let socket = match peer {
                    SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
                    SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
                }?;
                socket.connect(peer).map(|()| socket)
            }),
        };
        match connected {
            Err(cause) if cause.kind() == ErrorKind::TimedOut => Ok(None),
            other => Ok(Some(other?)),
        }
    })?;
    Ok(handles::add_file(checked(socket.ok_or(Errno::TIMEDOUT))?).into())
}

/// A socket of any kind, for the calls that are the same on all.
fn socket(handle: Handle) -> Performed<TcpStream> {
    Ok(OwnedFd::from(handles::file(handle)?.try_clone()?).into())
}

pub fn local_address(handle: Handle) -> Performed {
    let own = socket(handle)?.local_addr()?;
    Ok(Value::List(vec![own.ip().to_string().into(), u32::from(own.port()).into()]))
}

pub fn shut_down(handle: Handle) -> Performed<()> {
    Ok(socket(handle)?.shutdown(Shutdown::Write)?)
}

pub fn resolve(host: &str) -> Performed {
    Ok((host, 0).to_socket_addrs()?.map(|address| address.ip().to_string()).collect())
}
