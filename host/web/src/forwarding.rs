//! Plain HTTP through a proxy, as `GET http://host/path`. `ureq` would ask for a tunnel, which
//! proxies such as Squid allow only to port 443.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, NextTimeout, Transport, TransportAdapter,
};
use ureq::{Agent, Error};

/// The connector that opens a connection to the proxy for a plain request.
#[derive(Debug)]
pub struct Forwarding;

impl Connector for Forwarding {
    type Out = Forwarded;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Forwarded>, Error> {
        let Some(proxy) = details.config.proxy().filter(|_| !details.needs_tls()) else {
            return Ok(None);
        };
        let direct = Agent::config_builder().proxy(None).build();
        let connection = (details.run_connector)(&ConnectionDetails {
            uri: proxy.uri(),
            addrs: details.resolver.resolve(proxy.uri(), &direct, details.timeout)?,
            config: &direct,
            current_time: details.current_time.clone(),
            run_connector: details.run_connector.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        })?;
        let port = details.uri.port().map(|port| format!(":{port}")).unwrap_or_default();
        let authorization = proxy.username().map(|user| {
            let pair =
                BASE64_STANDARD.encode(format!("{user}:{}", proxy.password().unwrap_or_default()));
            format!("Proxy-Authorization: Basic {pair}\r\n")
        });
        Ok(Some(Forwarded {
            connection: TransportAdapter::new(connection, details.current_time.clone()),
            origin: Some(format!("http://{}{port}", details.uri.host().unwrap_or_default())),
            authorization: authorization.unwrap_or_default(),
        }))
    }
}

/// A connection to a proxy, good for one request.
pub struct Forwarded {
    connection: TransportAdapter,
    /// What goes before the path, until the request line has been sent.
    origin: Option<String>,
    authorization: String,
}

impl std::fmt::Debug for Forwarded {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Forwarded")
    }
}

impl Transport for Forwarded {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.connection.get_mut().buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), Error> {
        let Some(origin) = self.origin.take() else {
            return self.connection.get_mut().transmit_output(amount, timeout);
        };
        let head = self.buffers().output()[..amount].to_vec();
        let after = |mark| head.iter().position(|byte| *byte == mark).map_or(amount, |at| at + 1);
        let (path, headers) = (after(b' '), after(b'\n'));
        let parts = [
            &head[..path],
            origin.as_bytes(),
            &head[path..headers],
            self.authorization.as_bytes(),
            &head[headers..],
        ];
        self.connection.set_timeout(timeout);
        Ok(self.connection.write_all(&parts.concat())?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, Error> {
        self.connection.get_mut().await_input(timeout)
    }

    fn is_open(&mut self) -> bool {
        false
    }
}
