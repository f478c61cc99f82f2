//! The least that any durable delivery costs on Ceph: the compressed message, one guarded write and a notify.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures::future::try_join_all;
use objects::{Comparison, Namespace, ObjectId, Objects, Pool, WriteOp};
use tokio::time::Instant;

use super::delivery::CONNECTIONS;
use super::meter::{Figure, cpu};
use crate::ceph::Ceph;

#[cfg(feature = "ceph")]
async fn connect(ceph: &Ceph) -> Result<Box<dyn Objects>> {
    let [conf, keyring] = ceph.access().map(Some);
    Ok(Box::new(objects::Rados::connect(objects::RadosConfig { conf, keyring, ..Default::default() }).await?))
}

#[cfg(not(feature = "ceph"))]
async fn connect(_: &Ceph) -> Result<Box<dyn Objects>> {
    anyhow::bail!("measuring the floor needs --features ceph")
}

#[tokio::main(flavor = "current_thread")]
pub async fn measure(ceph: &Ceph, mail: &[Vec<u8>], round: usize, accounts: usize) -> Result<Figure> {
    let (rados, namespace) = (connect(ceph).await?, Namespace::new(&format!("~floor{round}")));
    let mail =
        mail.iter().map(|message| Ok(zstd::bulk::compress(message, 1)?.into())).collect::<Result<Vec<Bytes>>>()?;
    let object = |pool, name: String| ObjectId::new(&Pool::new(pool), &namespace, name);
    let on_one_connection = async |connection: usize| -> Result<Vec<Duration>> {
        let (mut times, mut counts) = (Vec::new(), vec![Bytes::new(); accounts / CONNECTIONS]);
        for (turn, (number, message)) in mail.iter().enumerate().skip(connection).step_by(CONNECTIONS).enumerate() {
            let (start, account, next) = (Instant::now(), turn % counts.len(), Bytes::from(number.to_string()));
            let blob = WriteOp::default().create_exclusive().write_full(message.clone());
            rados.write(&object("shardpost-data", number.to_string()), blob).await?;
            let count = std::mem::replace(&mut counts[account], next.clone());
            let commit = WriteOp::default().create().compare_key("seq", Comparison::Equal, count).set_key("seq", next);
            let registry = object("shardpost-index", format!("{connection}.{account}"));
            rados.write(&registry, commit).await?;
            times.push(start.elapsed());
            rados.notify(&registry, Bytes::new()).await?;
        }
        Ok(times)
    };
    let (start, before) = (Instant::now(), cpu(&ceph.osds));
    let times = try_join_all((0..CONNECTIONS).map(on_one_connection)).await?.concat();
    let (whole, osd_cpu) = (start.elapsed(), cpu(&ceph.osds) - before);
    Ok(Figure { whole, osd_cpu, operations: Some(3.0 * mail.len() as f64), ..Figure::of(times) })
}
