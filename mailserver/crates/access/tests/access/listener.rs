use std::sync::Arc;

use access::{Connection, Listener, Tls, TlsError};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

async fn bind() -> Listener {
    Listener::bind(([127, 0, 0, 1], 0).into()).await.unwrap()
}

async fn echo(mut connection: Connection) {
    while let Ok(byte) = connection.read_u8().await {
        connection.write_u8(byte).await.unwrap();
        connection.flush().await.unwrap();
    }
}

async fn echoes(stream: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> bool {
    stream.write_u8(7).await.is_ok() && stream.read_u8().await.is_ok_and(|byte| byte == 7)
}

#[tokio::test]
async fn connections_are_bounded_and_drained() {
    let (listener, shutdown) = (bind().await.with_max_connections(1), CancellationToken::new());
    let addr = listener.local_addr();
    let serving = tokio::spawn(listener.serve(shutdown.clone(), echo));
    let mut first = TcpStream::connect(addr).await.unwrap();
    assert!(echoes(&mut first).await);
    assert!(!echoes(&mut TcpStream::connect(addr).await.unwrap()).await);

    shutdown.cancel();
    assert!(echoes(&mut first).await && !serving.is_finished());
    drop(first);
    serving.await.unwrap();
}

#[tokio::test]
async fn implicit_tls_serves_others_while_a_handshake_stalls() {
    let folder = tempfile::tempdir().unwrap();
    let (cert_file, key_file) = (folder.path().join("cert"), folder.path().join("key"));
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    std::fs::write(&cert_file, identity.cert.pem()).unwrap();
    std::fs::write(&key_file, rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    assert!(matches!(Tls::load(&cert_file, &key_file), Err(TlsError::Unusable(_))));
    assert!(matches!(Tls::load(&key_file, &cert_file), Err(TlsError::Unreadable { what: "certificate", .. })));
    std::fs::write(&key_file, identity.signing_key.serialize_pem()).unwrap();

    let listener = bind().await.with_implicit_tls(Tls::load(&cert_file, &key_file).unwrap());
    let addr = listener.local_addr();
    tokio::spawn(listener.serve(CancellationToken::new(), echo));
    let _silent = TcpStream::connect(addr).await.unwrap();

    let mut roots = rustls::RootCertStore::empty();
    roots.add(identity.cert.der().clone()).unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config =
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth();
    let socket = TcpStream::connect(addr).await.unwrap();
    let handshake = tokio_rustls::TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), socket);
    assert!(echoes(&mut handshake.await.unwrap()).await);
}

#[test]
fn only_loopback_is_private_without_tls() {
    for (peer, private) in [("127.0.0.1:1", true), ("[::ffff:127.0.0.1]:1", true), ("192.0.2.1:1", false)] {
        assert_eq!(Connection::new(tokio::io::empty(), peer.parse().unwrap()).is_private(), private);
    }
}
