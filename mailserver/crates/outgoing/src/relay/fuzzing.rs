//! What the fuzz target asks of the reader of replies.

use std::io::Cursor;

use super::wire::Wire;

/// How many replies `bytes` start with.
///
/// # Panics
/// If one could break out of its line in a bounce.
pub async fn replies(bytes: &[u8]) -> usize {
    let (mut wire, mut count) = (Wire::new(tokio::io::join(Cursor::new(bytes.to_vec()), tokio::io::sink())), 0);
    while let Ok(reply) = wire.reply().await {
        assert!(!reply.stored().to_string().contains(['\r', '\n']));
        count += 1;
    }
    count
}
