//! Servers on loopback that answer as a test tells them to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Server {
    pub port: u16,
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

pub fn response(status: u16, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    )
}

pub fn redirect(status: u16, to: &str) -> String {
    response(status, &format!("location: {to}\r\n"), "")
}

/// The head of a request, then its body.
fn read_request(stream: impl Read) -> io::Result<String> {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") && reader.read_line(&mut request)? > 0 {}
    let length =
        request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}

pub fn target(request: &str) -> &str {
    request.split(' ').nth(1).unwrap_or_default()
}

impl Server {
    /// `serve` gets each connection, and a place to note what it was asked.
    pub fn raw(
        serve: impl Fn(TcpStream, &dyn Fn(&str)) -> io::Result<()> + Send + Sync + 'static,
    ) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let (serve, noted) = (Arc::new(serve), requests.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (serve, noted) = (serve.clone(), noted.clone());
                thread::spawn(move || {
                    serve(stream, &|request| noted.lock().unwrap().push(request.into()))
                });
            }
        });
        Server { port, url: format!("http://127.0.0.1:{port}"), requests }
    }

    pub fn http(answer: impl Fn(&str) -> String + Send + Sync + 'static) -> Server {
        Server::raw(move |mut stream, note| {
            let request = read_request(&stream)?;
            note(&request);
            stream.write_all(answer(&request).as_bytes())
        })
    }

    pub fn saying(body: &'static str) -> Server {
        Server::http(move |_| response(200, "", body))
    }

    /// Also gives the certificate of the private CA that signed the server's.
    pub fn https(body: &'static str) -> (Server, String) {
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "Test CA");
        let [authority_key, key] = [(); 2].map(|()| rcgen::KeyPair::generate().unwrap());
        let authority = rcgen::CertifiedIssuer::self_signed(authority, authority_key).unwrap();
        let own = rcgen::CertificateParams::new(["127.0.0.1".into()]).unwrap();
        let chain = vec![own.signed_by(&key, &authority).unwrap().der().clone()];
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = Arc::new(
            ServerConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
        );
        let server = Server::raw(move |stream, note| {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream);
            note(&read_request(&mut stream)?);
            stream.write_all(response(200, "", body).as_bytes())
        });
        (Server { url: server.url.replace("http", "https"), ..server }, authority.pem())
    }

    /// Tunnels every `CONNECT` to this port of loopback, whatever it asks for.
    pub fn proxy_to(port: u16) -> Server {
        Server::raw(move |mut client, note| {
            note(&read_request(&client)?);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let upstream = TcpStream::connect(("127.0.0.1", port))?;
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &client, &mut &upstream));
                io::copy(&mut &upstream, &mut &client).map(drop)
            })
        })
    }

    /// It accepts a connection, and closes it at once.
    pub fn hanging_up() -> Server {
        Server::raw(|_, _| Ok(()))
    }

    pub fn silent() -> Server {
        Server::raw(|stream, _| io::copy(&mut &stream, &mut io::sink()).map(drop))
    }

    /// After `head`, it sends `piece` for ever, with this many milliseconds between.
    pub fn endless(head: &'static str, piece: &'static [u8], pause: u64) -> Server {
        Server::raw(move |mut stream, _| {
            stream.write_all(head.as_bytes())?;
            loop {
                stream.write_all(piece)?;
                thread::sleep(std::time::Duration::from_millis(pause));
            }
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub fn targets(&self) -> Vec<String> {
        self.requests().iter().map(|request| target(request).into()).collect()
    }
}

/// A port that refuses connections. It is the test's own for as long as the pair is kept.
pub fn closed_port() -> (u16, [TcpStream; 2]) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (client.local_addr().unwrap().port(), [client, listener.accept().unwrap().0])
}
