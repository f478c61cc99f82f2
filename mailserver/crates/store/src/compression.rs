//! zstd, with a context for each thread: making one costs as much as compressing a small message.

use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) fn compress(plain: &[u8], level: i32) -> io::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|context| context.set_compression_level(level).and_then(|()| context.compress(plain)))
}

pub(crate) fn decompress(packed: &[u8], max_bytes: usize) -> io::Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|context| context.decompress(packed, max_bytes))
}
