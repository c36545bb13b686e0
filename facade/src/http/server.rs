//! Serves the admin API for a program that has no runtime.

use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::{io, thread};

use super::Admin;
use super::access::is_loopback;

/// A running admin API. It serves until the process exits, even if this is dropped.
#[derive(Debug)]
pub struct AdminServer {
    address: SocketAddr,
}

impl AdminServer {
    /// Where it listens, with the port that the system chose if it was given 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Admin {
    /// Serves plain HTTP on a thread of its own, so it answers however full the pools are.
    ///
    /// # Errors
    ///
    /// If it cannot listen at `address`, or that is beyond loopback and there is no token.
    pub fn serve(mut self, address: impl ToSocketAddrs) -> io::Result<AdminServer> {
        let listener = TcpListener::bind(address)?;
        let address = listener.local_addr()?;
        let is_loopback = is_loopback(address.ip());
        self.is_exposed |= !is_loopback;
        if !is_loopback && self.token.is_none() {
            let problem =
                format!("{address} is not a loopback address, so the admin API needs a token");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        }
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let service = self.router().into_make_service_with_connect_info::<SocketAddr>();
        let serve = move || runtime.block_on(async { axum::serve(listener, service).await });
        thread::Builder::new().name("pool-admin".into()).spawn(serve)?;
        Ok(AdminServer { address })
    }
}
