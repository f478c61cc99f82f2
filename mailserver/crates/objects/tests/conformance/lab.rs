//! The cluster of `e2e/lab/ceph up DIR --osds 3`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use objects::{ObjectId, Objects, Pool, Rados, RadosConfig, ReadOp};
use tokio::sync::{Mutex, MutexGuard};

use crate::fixture::{Backend, Fixture, SHORT_TIMEOUT, eventually};

pub struct Lab {
    pub dir: PathBuf,
    /// Some tests fill the cluster or stop its OSDs.
    _alone: MutexGuard<'static, ()>,
}

pub async fn fixture() -> Fixture {
    let lab = Lab::enter().await;
    Fixture::new(Rados::connect(lab.config()).await.unwrap(), Backend::Ceph(lab))
}

pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

impl Lab {
    pub async fn enter() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        let dir = PathBuf::from(std::env::var_os("SHARDPOST_TEST_CEPH_LAB").unwrap_or_default());
        assert!(dir.join("ceph.conf").exists(), "set SHARDPOST_TEST_CEPH_LAB to the folder of a running Ceph lab");
        Self { dir, _alone: TURN.lock().await }
    }

    /// With the capabilities that a server has.
    pub fn config(&self) -> RadosConfig {
        RadosConfig { conf: Some(self.dir.join("ceph.conf")), ..RadosConfig::default() }
    }

    pub fn admin_config(&self) -> RadosConfig {
        RadosConfig { user: "admin".to_owned(), ..self.config() }
    }

    pub fn ceph(&self, arguments: &[&str]) -> String {
        run(Command::new("ceph").arg("-c").arg(self.dir.join("ceph.conf")).args(arguments))
    }

    pub fn delete_pool(&self, pool: &Pool) {
        self.ceph(&["osd", "pool", "delete", pool.as_str(), pool.as_str(), "--yes-i-really-really-mean-it"]);
    }

    pub fn set_full(&self, full: bool) {
        for (command, usual) in
            [("set-full-ratio", "0.95"), ("set-backfillfull-ratio", "0.9"), ("set-nearfull-ratio", "0.85")]
        {
            self.ceph(&["osd", command, if full { "0.0001" } else { usual }]);
        }
    }

    /// The number of the OSD that answers for the object.
    pub fn primary(&self, object: &ObjectId) -> String {
        let map = self.ceph(&["osd", "map", object.pool.as_str(), &object.name, object.namespace.as_str()]);
        map.trim_end().trim_end_matches(')').rsplit_once('p').unwrap().1.to_owned()
    }

    pub async fn stalling_client(&self, object: &ObjectId) -> (Arc<dyn Objects>, Box<dyn Fn(bool)>) {
        let config = RadosConfig { timeout: SHORT_TIMEOUT, ..self.config() };
        // A busy machine can miss so short a time-out by itself.
        let mut connected = None;
        eventually(async || {
            connected = Rados::connect(config.clone()).await.ok();
            let Some(client) = &connected else { return false };
            client.read(object, ReadOp::default()).await.is_ok()
        })
        .await;
        let pid = std::fs::read_to_string(self.dir.join(format!("run/osd.{}.pid", self.primary(object)))).unwrap();
        let daemon = Daemon(pid.trim().parse().unwrap());
        (Arc::new(connected.unwrap()), Box::new(move |stalled| daemon.set_frozen(stalled)))
    }
}

struct Daemon(u32);

impl Daemon {
    fn set_frozen(&self, frozen: bool) {
        run(Command::new("kill").arg(if frozen { "-STOP" } else { "-CONT" }).arg(self.0.to_string()));
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.set_frozen(false);
    }
}
