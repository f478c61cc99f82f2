//! librados allocates from glibc, which keeps what is freed in up to eight arenas for each core. Left alone, each
//! arena grows to twice the largest reply that its threads have met, and stays there.

use std::ffi::c_int;
use std::sync::Once;
use std::time::Duration;

/// A larger buffer goes back to the system when it is freed, and so does more than this at an arena's end.
const KEPT_BYTES: c_int = 512 << 10;
const TRIM_INTERVAL: Duration = Duration::from_secs(10);

/// For the rest of the process's life.
pub(super) fn give_back_what_is_freed() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
            // SAFETY: It takes no pointer, and either value of a threshold is right for a call that races with it.
            unsafe { libc::mallopt(threshold, KEPT_BYTES) };
        }
        // The thresholds do not reach what lies between buffers that are in use.
        let trim = || loop {
            std::thread::sleep(TRIM_INTERVAL);
            // SAFETY: It takes no pointer, and locks each arena.
            unsafe { libc::malloc_trim(0) };
        };
        if let Err(error) = std::thread::Builder::new().name("heap-trim".into()).spawn(trim) {
            tracing::warn!(%error, "memory that librados frees will not go back to the system");
        }
    });
}
