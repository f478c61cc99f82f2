//! One session with the cluster, and contexts for pools on it.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::ffi::{self, Handle};
use super::throttle;
use crate::{DEFAULT_TIMEOUT, Error, Pool};

/// librados's own default is five minutes.
const MAX_CONNECT_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct RadosConfig {
    /// A `ceph.conf`. Without one, nothing under `/etc/ceph` is read.
    pub conf: Option<PathBuf>,
    pub keyring: Option<PathBuf>,
    /// A file that holds only the key, as a Kubernetes Secret does.
    pub key_file: Option<PathBuf>,
    pub mon_host: Option<String>,
    /// A file that holds only the monitors' addresses, in place of `mon_host`.
    pub mon_host_file: Option<PathBuf>,
    /// Without `client.`.
    pub user: String,
    /// A file that holds only the user, in place of `user`.
    pub user_file: Option<PathBuf>,
    /// For each operation.
    pub timeout: Duration,
}

impl Default for RadosConfig {
    fn default() -> Self {
        let user = "shardpost".to_owned();
        Self {
            conf: None,
            keyring: None,
            key_file: None,
            mon_host: None,
            mon_host_file: None,
            user,
            user_file: None,
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

pub(super) fn c_string(text: impl AsRef<[u8]>) -> Result<CString, Error> {
    CString::new(text.as_ref()).map_err(|_| Error::Refused("a name contains NUL".to_owned()))
}

fn os_error(code: c_int) -> io::Error {
    io::Error::from_raw_os_error(-code)
}

/// What a negative return code means when the operation gives it no meaning of its own.
pub(super) fn general_error(code: c_int) -> Error {
    match -code {
        libc::ENOENT => Error::NotFound,
        libc::EEXIST => Error::Exists,
        libc::ENOSPC | libc::EDQUOT => Error::Full,
        libc::ETIMEDOUT => Error::TimedOut,
        libc::EPERM | libc::EACCES => Error::Refused("the Ceph user's capabilities do not allow it".to_owned()),
        libc::EOPNOTSUPP => Error::Refused("the pool does not support it; is it erasure coded?".to_owned()),
        libc::EINVAL | libc::ENAMETOOLONG | libc::EFBIG | libc::E2BIG | libc::EMSGSIZE => {
            Error::Refused(os_error(code).to_string())
        }
        libc::ESHUTDOWN => Error::Unavailable("Ceph has blocklisted this client; it must reconnect".to_owned()),
        _ => Error::Unavailable(os_error(code).to_string()),
    }
}

/// Shuts down when the last operation and watch on it are gone.
pub(super) struct Connection(Handle);

impl Connection {
    /// Blocks.
    pub fn open(config: &RadosConfig) -> Result<Self, Error> {
        let user = config.user_file.as_deref().map_or_else(|| Ok(config.user.clone()), read_value)?;
        refuse_key_in("user", &user)?;
        let name = format!("client.{}", user.strip_prefix("client.").unwrap_or(&user));
        let mut cluster = Handle::NULL;
        // SAFETY: the strings outlive the call.
        let code = unsafe { ffi::rados_create2(&mut cluster.0, c"ceph".as_ptr(), c_string(&name)?.as_ptr(), 0) };
        if code < 0 {
            return Err(general_error(code));
        }
        let connection = Self(cluster);
        connection.configure(config)?;
        // SAFETY: the handle is live and not connected yet.
        let code = unsafe { ffi::rados_connect(cluster.0) };
        let cause = os_error(code);
        match -code {
            0 => Ok(connection),
            libc::EPERM | libc::EACCES => Err(Error::Refused(format!("Ceph rejected the key of {name}"))),
            libc::ETIMEDOUT => Err(Error::Unavailable("no Ceph monitor answered; check their addresses".to_owned())),
            libc::ENOENT | libc::EINVAL | libc::EIO | libc::EOPNOTSUPP => Err(Error::Refused(format!(
                "cannot connect to Ceph: check the monitors' addresses and the key of {name} ({cause})"
            ))),
            _ => Err(Error::Unavailable(format!("cannot connect to Ceph as {name}: {cause}"))),
        }
    }

    fn configure(&self, config: &RadosConfig) -> Result<(), Error> {
        let mon_host = config.mon_host_file.as_deref().map(read_value).transpose()?.or(config.mon_host.clone());
        match &config.conf {
            Some(conf) => self.read_conf(conf)?,
            None if mon_host.is_none() => {
                return Err(Error::Refused("give a ceph.conf or the monitors' addresses".to_owned()));
            }
            None => self.set(c"keyring", "/dev/null")?,
        }
        if let Some(keyring) = &config.keyring {
            read_file(keyring)?;
            self.set(c"keyring", keyring.as_os_str().as_bytes())?;
        }
        if let Some(key_file) = &config.key_file {
            self.set(c"keyring", "/dev/null")?;
            let key = read_value(key_file)?;
            // librados would print what it cannot decode, such as a key in quotes.
            if !is_like_a_key(&key) {
                let file = key_file.display();
                return Err(Error::Refused(format!("{file} must hold only the key, as `ceph auth get-key` prints it")));
            }
            self.set(c"key", key)?;
        }
        if let Some(mon_host) = mon_host {
            refuse_key_in("monitors' addresses", &mon_host)?;
            self.set(c"mon_host", mon_host.trim())?;
        }
        // librados takes whole seconds, and zero as no limit.
        let seconds = |time: Duration| time.as_millis().div_ceil(1000).max(1).to_string();
        self.set(c"rados_osd_op_timeout", seconds(config.timeout))?;
        self.set(c"rados_mon_op_timeout", seconds(config.timeout))?;
        self.set(c"client_mount_timeout", seconds(config.timeout.min(MAX_CONNECT_TIME)))?;
        self.set(c"objecter_inflight_ops", throttle::OBJECTER_OPS.to_string())?;
        self.set(c"objecter_inflight_op_bytes", throttle::OBJECTER_BYTES.to_string())
    }

    fn read_conf(&self, path: &Path) -> Result<(), Error> {
        read_file(path)?;
        // SAFETY: the handle is live and the string outlives the call.
        match unsafe { ffi::rados_conf_read_file(self.0.0, c_string(path.as_os_str().as_bytes())?.as_ptr()) } {
            0 => Ok(()),
            code => Err(Error::Refused(format!("{} is no Ceph configuration: {}", path.display(), os_error(code)))),
        }
    }

    fn set(&self, option: &CStr, value: impl AsRef<[u8]>) -> Result<(), Error> {
        // SAFETY: the handle is live and the strings outlive the call.
        match unsafe { ffi::rados_conf_set(self.0.0, option.as_ptr(), c_string(value)?.as_ptr()) } {
            0 => Ok(()),
            code => Err(Error::Refused(format!("cannot set Ceph's option {option:?}: {}", os_error(code)))),
        }
    }

    pub fn handle(&self) -> ffi::rados_t {
        self.0.0
    }

    /// The cluster's identity.
    pub fn fsid(&self) -> [u8; 37] {
        let mut text = [0; 37];
        // SAFETY: the handle is connected and the length is the buffer's.
        unsafe { ffi::rados_cluster_fsid(self.0.0, text.as_mut_ptr().cast(), text.len()) };
        text
    }

    /// The N of `client.N`, by which OSDs know this connection.
    pub fn instance(&self) -> u64 {
        // SAFETY: the handle is connected.
        unsafe { ffi::rados_get_instance_id(self.0.0) }
    }

    /// Blocks to ask a monitor if the pool is not known.
    pub fn pool_id(&self, pool: &Pool) -> Result<i64, Error> {
        // SAFETY: the handle is connected and the string outlives the call.
        match unsafe { ffi::rados_pool_lookup(self.0.0, c_string(pool.as_str())?.as_ptr()) } {
            id @ 0.. => Ok(id),
            code if code == -i64::from(libc::ENOENT) => Err(Error::NoSuchPool(pool.clone())),
            code => Err(general_error(code as c_int)),
        }
    }
}

/// librados's own messages do not say which file it could not read.
fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| Error::Refused(format!("cannot read {}: {error}", path.display())))
}

/// A file that is being written is empty at first, and librados would take that for "use the default".
fn read_value(path: &Path) -> Result<String, Error> {
    let bytes = read_file(path)?;
    match str::from_utf8(&bytes).map(|text| text.trim_start_matches('\u{feff}').trim()) {
        Ok(value) if !value.is_empty() && !value.contains(char::is_control) => Ok(value.to_owned()),
        _ => Err(Error::Refused(format!("{} must hold one line of UTF-8 text", path.display()))),
    }
}

/// A key is at least 28 bytes in base64, and the first, its type, is small.
fn is_like_a_key(text: &str) -> bool {
    text.len() >= 40 && text.starts_with('A') && text.chars().all(is_base64)
}

fn is_base64(character: char) -> bool {
    character.is_ascii_alphanumeric() || "+/=".contains(character)
}

/// Errors quote these values, and so does librados.
fn refuse_key_in(what: &str, value: &str) -> Result<(), Error> {
    match value.split(|character| !is_base64(character)).any(|word| is_like_a_key(word) && word.ends_with('=')) {
        true => Err(Error::Refused(format!("a Ceph key is given as the {what}; are two values swapped?"))),
        false => Ok(()),
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let cluster = self.0;
        let shut_down = move || {
            let cluster = cluster;
            // SAFETY: every context holds its connection, so none is left.
            unsafe { ffi::rados_shutdown(cluster.0) }
        };
        // This may be a thread of librados's, which the shutdown waits for. A runtime's thread is
        // better than a loose one, because the runtime waits for it before the process exits.
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) => drop(runtime.spawn_blocking(shut_down)),
            Err(_) => drop(std::thread::Builder::new().spawn(shut_down)),
        }
    }
}

/// A namespace of a pool. The namespace is state of the ioctx, so it is set once and never changed.
pub(super) struct Context {
    pub io: Handle,
    pub connection: Arc<Connection>,
    pool: Pool,
}

impl Context {
    pub fn new(connection: Arc<Connection>, pool: &Pool, pool_id: i64, namespace: &str) -> Result<Self, Error> {
        let namespace = c_string(namespace)?;
        let mut io = Handle::NULL;
        // SAFETY: the connection is live.
        let code = unsafe { ffi::rados_ioctx_create2(connection.0.0, pool_id, &mut io.0) };
        match -code {
            0 => {}
            libc::ENOENT => return Err(Error::NoSuchPool(pool.clone())),
            _ => return Err(general_error(code)),
        }
        // SAFETY: nobody else has the ioctx yet, and librados copies the string.
        unsafe { ffi::rados_ioctx_set_namespace(io.0, namespace.as_ptr()) };
        Ok(Self { io, connection, pool: pool.clone() })
    }

    /// Looks only at the client's own map, which is current enough after an operation has failed.
    pub fn require_pool(&self) -> Result<(), Error> {
        let mut name = [0; 1];
        // SAFETY: the length is the buffer's. A name that does not fit gives ERANGE.
        let code = unsafe { ffi::rados_ioctx_get_pool_name(self.io.0, name.as_mut_ptr(), 1) };
        if code == -libc::ENOENT { Err(Error::NoSuchPool(self.pool.clone())) } else { Ok(()) }
    }

    /// False also for an erasure-coded pool that allows overwrites.
    pub fn requires_alignment(&self) -> Result<bool, Error> {
        let mut required = 0;
        // SAFETY: the ioctx is live, and the answer is written into `required`.
        match unsafe { ffi::rados_ioctx_pool_requires_alignment2(self.io.0, &mut required) } {
            0 => Ok(required != 0),
            code => Err(self.error(code)),
        }
    }

    /// A deleted pool gives the same code as a missing object.
    pub fn error(&self, code: c_int) -> Error {
        self.require_pool().err().unwrap_or_else(|| general_error(code))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: every operation holds its context until it completes, so none is left.
        unsafe { ffi::rados_ioctx_destroy(self.io.0) }
    }
}

/// An object, as librados is told of it.
pub(super) struct Target {
    pub context: Context,
    pub name: CString,
}
