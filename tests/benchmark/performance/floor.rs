//! The least that any durable delivery costs on Ceph: the message, one guarded write and a notify.

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures::future::try_join_all;
use objects::{Comparison, Namespace, ObjectId, Objects, Pool, Rados, RadosConfig, WriteOp};
use tokio::time::Instant;

use super::delivery::CONNECTIONS;
use super::meter::{Figure, cpu};
use crate::ceph::Ceph;

#[tokio::main(flavor = "current_thread")]
pub async fn measure(ceph: &Ceph, mail: &[Vec<u8>], accounts: usize) -> Result<Figure> {
    let [conf, keyring] = ceph.access().map(Some);
    let rados = &Rados::connect(RadosConfig { conf, keyring, user: "shardpost".into(), ..Default::default() }).await?;
    let object = |pool, name: String| ObjectId::new(&Pool::new(pool), &Namespace::new("~floor"), name);
    let on_one_connection = async |connection: usize| -> Result<Vec<Duration>> {
        let (mut times, mut counts) = (Vec::new(), vec![Bytes::new(); accounts / CONNECTIONS]);
        for (round, (number, message)) in mail.iter().enumerate().skip(connection).step_by(CONNECTIONS).enumerate() {
            let (start, account, next) = (Instant::now(), round % counts.len(), Bytes::from(number.to_string()));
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
    let osd_cpu = (cpu(&ceph.osds) - before) / u32::try_from(mail.len())?;
    Ok(Figure { osd_cpu, operations: Some(3.0), ..Figure::of(times, start.elapsed()) })
}
