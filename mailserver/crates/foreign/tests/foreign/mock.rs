//! A server on loopback that answers each line as a test says.

use std::sync::Arc;

use admin_api::{Endpoint, Security};
use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// At the end of an answer, it closes the connection.
pub const HANG_UP: &str = "<hang up>";

pub struct Mock {
    pub endpoint: Endpoint,
    /// The authority of its certificate, which is for 127.0.0.1.
    pub ca: String,
    heard: Arc<Mutex<Vec<String>>>,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

impl Mock {
    /// An IMAP tag is taken off the line, and put in the place of `TAG` in the answer.
    pub async fn start(
        security: Security,
        greeting: &'static str,
        answer: impl Fn(&str) -> String + Send + Sync + 'static,
    ) -> Self {
        let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivateKeyDer::try_from(certified.signing_key.serialize_der()).unwrap();
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls =
            TlsAcceptor::from(Arc::new(config.with_single_cert(vec![certified.cert.der().clone()], key).unwrap()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = Endpoint { port: listener.local_addr().unwrap().port(), security };
        let (heard, answer) = (Arc::<Mutex<Vec<String>>>::default(), Arc::new(answer));
        let mock = Self { endpoint, ca: certified.cert.pem(), heard: heard.clone() };
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (tls, heard, answer) = (tls.clone(), heard.clone(), answer.clone());
                tokio::spawn(async move {
                    socket.set_nodelay(true)?;
                    let mut stream: Box<dyn Stream> = Box::new(socket);
                    if security == Security::Tls {
                        stream = Box::new(tls.accept(stream).await?);
                    }
                    let (mut stream, mut tag) = (BufReader::new(stream), String::new());
                    let (mut command, mut reply) = (String::new(), greeting.to_owned());
                    loop {
                        stream.write_all(reply.replace(HANG_UP, "").replace('\n', "\r\n").as_bytes()).await?;
                        stream.flush().await?;
                        if command == "STARTTLS" {
                            stream = BufReader::new(Box::new(tls.accept(stream.into_inner()).await?));
                        }
                        let mut line = String::new();
                        if reply.ends_with(HANG_UP) || stream.read_line(&mut line).await? == 0 {
                            return std::io::Result::Ok(());
                        }
                        command = line.trim_end().to_owned();
                        if let Some((first, rest)) =
                            line.trim_end().split_once(' ').filter(|_| greeting.starts_with('*'))
                        {
                            (tag, command) = (first.into(), rest.into());
                        }
                        heard.lock().push(command.clone());
                        reply = answer(&command).replace("TAG", &tag);
                    }
                });
            }
        });
        mock
    }

    /// How many lines began like this.
    pub fn count(&self, start: &str) -> usize {
        self.heard.lock().iter().filter(|line| line.starts_with(start)).count()
    }
}
