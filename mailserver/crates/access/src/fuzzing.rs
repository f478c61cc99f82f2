//! What the fuzz target asks of the PROXY header's reader.

use crate::proxy::read_header;

/// Whether `bytes` start with a valid header.
///
/// # Panics
/// If the header would have been read with a byte less, so that it has taken one of the client's.
pub async fn proxy_header(bytes: &[u8]) -> bool {
    let mut rest = bytes;
    if read_header(&mut rest).await.is_err() {
        return false;
    }
    assert!(read_header(&mut &bytes[..bytes.len() - rest.len() - 1]).await.is_err());
    true
}
