//! The cluster's health, from a monitor.

use std::ffi::c_char;
use std::ptr::{null, null_mut};

use serde_json::Value;

use super::connection::{Connection, general_error};
use super::ffi;
use crate::{Error, Health};

/// Blocks.
pub(super) fn health(connection: &Connection) -> Result<Health, Error> {
    let mut command = cr#"{"prefix": "status", "format": "json"}"#.as_ptr();
    let (mut output, mut length): (*mut c_char, usize) = (null_mut(), 0);
    // SAFETY: the handle is connected. librados allocates `output`, which is read within its length and then freed.
    let (code, status) = unsafe {
        let code = ffi::rados_mon_command(
            connection.handle(),
            &mut command,
            1,
            null(),
            0,
            &mut output,
            &mut length,
            null_mut(),
            null_mut(),
        );
        let bytes = if output.is_null() { &[] } else { std::slice::from_raw_parts(output.cast::<u8>(), length) };
        let status = serde_json::from_slice::<Value>(bytes);
        ffi::rados_buffer_free(output);
        (code, status)
    };
    if code < 0 {
        return Err(general_error(code));
    }
    let status = status.map_err(|error| Error::Unavailable(format!("cannot read Ceph's status: {error}")))?;
    let checks = status["health"]["checks"].as_object().into_iter().flatten();
    let mut checks: Vec<String> =
        checks.filter(|(_, check)| check["muted"] != true).map(|(name, _)| name.clone()).collect();
    let mut states = status["pgmap"]["pgs_by_state"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|group| group["state_name"].as_str());
    if states.any(|state| state.contains("backfill")) {
        checks.push("PG_BACKFILLING".into());
    }
    Ok(Health { is_error: status["health"]["status"] == "HEALTH_ERR", checks })
}
