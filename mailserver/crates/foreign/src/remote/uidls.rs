//! Which message of POP3 is which of the inbox. Each step takes what the cheaper one before has left.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::Hash;
use std::num::NonZeroU32;
use std::time::Duration;

use admin_api::Endpoint;
use store::{Uid, Uidl};
use transfer::Error;

use super::folder::{Fetched, Link, OpenFolder};
use super::pop3::{Listed, Pop3};
use super::values::Value;
use super::wire::{Fault, Login};
use crate::remarks::Remarks;
use crate::served::{self, MBOX_FIELDS};

/// A client that holds the maildrop is usually done within seconds.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(3), Duration::from_secs(10)];
const MAX_RECONNECTS: u32 = 40;

/// By UID, for the messages that are out of the ordinary.
pub type Pop3Facts = HashMap<u32, (Option<Uidl>, Option<NonZeroU32>)>;

pub async fn read(
    link: &mut Link,
    inbox: &mut OpenFolder,
    endpoint: Endpoint,
    remarks: &mut Remarks,
) -> Result<Pop3Facts, Error> {
    let place = link.login.place("POP3", endpoint);
    match match_all(link, inbox, endpoint, remarks).await {
        Ok(facts) => Ok(facts),
        // An account may have no right to POP3. After any other failure, its mail had better wait for its UIDLs.
        Err(Fault::Declined(why)) => {
            remarks.problem(format_args!("the UIDLs are not kept: {place}: {why}"));
            Ok(Pop3Facts::new())
        }
        Err(fault) => Err(fault.about(&place)),
    }
}

async fn connect(login: &Login, endpoint: Endpoint) -> Result<Pop3, Fault> {
    for pause in PAUSES {
        match Pop3::open(login, endpoint).await {
            Err(Fault::Broken(why)) if why.ends_with("(IN-USE)") => tokio::time::sleep(pause).await,
            opened => return opened,
        }
    }
    Pop3::open(login, endpoint).await
}

async fn match_all(
    link: &mut Link,
    inbox: &mut OpenFolder,
    endpoint: Endpoint,
    remarks: &mut Remarks,
) -> Result<Pop3Facts, Fault> {
    // POP3 is asked second, so it has all of the inbox that is still there, and perhaps newer mail.
    let mut pop3 = connect(&link.login, endpoint).await?;
    let listed = pop3.list().await?;
    let validity = inbox.numbers.uid_validity;
    let mut pairs = Pairs { places: (0..listed.len()).collect(), uids: inbox.uids.clone(), matched: BTreeMap::new() };
    pairs.join(|place| Some(listed[place].uidl.clone()), |uid| Some(Uidl::usual(validity, Uid(uid)).to_string()));
    if pairs.is_open() {
        let sizes =
            by_uid(link, inbox, &pairs.uids, "UID RFC822.SIZE", |it| it.get("RFC822.SIZE")?.number::<u64>()).await?;
        pairs.join_by_position(&listed, &sizes);
        if pairs.is_open() {
            let theirs = their_headers(&mut pop3, &link.login, endpoint, &listed, &pairs.places).await?;
            let header = |values: &Value| Some(digest(values.get("BODY[HEADER]")?.text()?));
            let ours = by_uid(link, inbox, &pairs.uids, "UID BODY.PEEK[HEADER]", header).await?;
            let (their, our) = (|place| theirs.get(&place).copied(), |uid| ours.get(&uid).copied());
            pairs.join(|place| their(place).zip(listed[place].size), |uid| our(uid).zip(sizes.get(&uid).copied()));
            pairs.join(their, our);
        }
    }
    pop3.quit().await;
    if pairs.is_open() {
        for uid in inbox.present(link, &pairs.uids).await? {
            remarks.problem(format_args!("{}: UID {uid} matches no message of POP3, and gets a new UIDL", inbox.title));
        }
    }
    let order: Vec<_> = pairs.matched.into_iter().collect();
    // The run at the end that ascends needs no order, so new mail has none.
    let ordered = order.windows(2).rposition(|pair| pair[0].1 > pair[1].1).map_or(0, |at| at + 1);
    let mut facts = Pop3Facts::new();
    for (at, (place, uid)) in order.into_iter().enumerate() {
        let lost = |why| remarks.problem(format_args!("{}: UID {uid} loses its UIDL: {why}", inbox.title));
        let uidl =
            Uidl::new(&listed[place].uidl).map_err(lost).ok().filter(|it| *it != Uidl::usual(validity, Uid(uid)));
        let position = u32::try_from(at + 1).ok().and_then(NonZeroU32::new).filter(|_| at < ordered);
        if uidl.is_some() || position.is_some() {
            facts.insert(uid, (uidl, position));
        }
    }
    Ok(facts)
}

/// By place. Dovecot hangs up on a message that it cannot read, which is passed over the second time.
async fn their_headers(
    pop3: &mut Pop3,
    login: &Login,
    endpoint: Endpoint,
    listed: &[Listed],
    places: &[usize],
) -> Result<HashMap<usize, blake3::Hash>, Fault> {
    let mut left: Vec<_> = places.iter().map(|place| (*place, listed[*place].number)).collect();
    let (mut digests, mut suspect, mut reconnects) = (HashMap::new(), None, 0..MAX_RECONNECTS);
    loop {
        let numbers: Vec<_> = left.iter().map(|(_, number)| *number).collect();
        let mut unanswered: VecDeque<_> = left.iter().map(|(place, _)| *place).collect();
        match pop3.headers(&numbers, |header| digests.extend(unanswered.pop_front().zip(header.map(digest)))).await {
            Err(Fault::Broken(_)) if reconnects.next().is_some() => {}
            result => return result.map(|()| digests),
        }
        unanswered.pop_front_if(|place| suspect == Some(*place));
        suspect = unanswered.front().copied();
        // Each session numbers the messages anew.
        *pop3 = connect(login, endpoint).await?;
        let numbers: HashMap<_, _> = pop3.list().await?.into_iter().map(|it| (it.uidl, it.number)).collect();
        left = unanswered.into_iter().filter_map(|place| Some((place, *numbers.get(&listed[place].uidl)?))).collect();
    }
}

async fn by_uid<T: Send>(
    link: &mut Link,
    inbox: &mut OpenFolder,
    uids: &[u32],
    attributes: &str,
    read: impl Fn(&Value) -> Option<T> + Send + Sync,
) -> Result<HashMap<u32, T>, Error> {
    let fetched = uids.iter().zip(inbox.fetch(link, uids, attributes, read).await?);
    Ok(fetched
        .filter_map(|(uid, it)| if let Fetched::Found(value) = it { Some((*uid, value)) } else { None })
        .collect())
}

/// Of what both protocols show alike: no white space, no 8-bit bytes, and none of the mailbox's own fields.
fn digest(header: &[u8]) -> blake3::Hash {
    let (mut kept, mut is_hidden) = (Vec::new(), false);
    for line in header.split(|byte| *byte == b'\n').take_while(|line| !matches!(*line, b"" | b"\r")) {
        if let Some(name) = served::field_name(line) {
            is_hidden = served::is_one_of(name, &MBOX_FIELDS) || served::is_one_of(name, &["x-uidl"]);
        }
        kept.extend(line.iter().filter(|byte| !is_hidden && byte.is_ascii_graphic()));
    }
    blake3::hash(&kept)
}

struct Pairs {
    /// What is left of each side, in its order.
    places: Vec<usize>,
    uids: Vec<u32>,
    matched: BTreeMap<usize, u32>,
}

impl Pairs {
    fn is_open(&self) -> bool {
        !self.places.is_empty() && !self.uids.is_empty()
    }

    /// Those with equal keys, in their order.
    fn join<K: Eq + Hash>(&mut self, of_place: impl Fn(usize) -> Option<K>, of_uid: impl Fn(u32) -> Option<K>) {
        let mut waiting = HashMap::<K, VecDeque<usize>>::new();
        for (key, place) in self.places.iter().filter_map(|place| Some((of_place(*place)?, *place))) {
            waiting.entry(key).or_default().push_back(place);
        }
        let pair = |uid: &u32| Some((waiting.get_mut(&of_uid(*uid)?)?.pop_front()?, *uid));
        self.take(self.uids.iter().filter_map(pair).collect());
    }

    /// Only if every size agrees, and not for neighbours of one size, which could have changed places.
    fn join_by_position(&mut self, listed: &[Listed], sizes: &HashMap<u32, u64>) {
        let size = |at: usize| listed[*self.places.get(at)?].size;
        if self.uids.iter().enumerate().all(|(at, uid)| size(at).is_some() && size(at) == sizes.get(uid).copied()) {
            let is_clear = |at: &usize| size(*at) != size(at + 1) && size(*at) != at.checked_sub(1).and_then(size);
            self.take((0..self.uids.len()).filter(is_clear).map(|at| (self.places[at], self.uids[at])).collect());
        }
    }

    fn take(&mut self, pairs: Vec<(usize, u32)>) {
        let uids: HashSet<_> = pairs.iter().map(|(_, uid)| *uid).collect();
        self.matched.extend(pairs);
        self.uids.retain(|uid| !uids.contains(uid));
        self.places.retain(|place| !self.matched.contains_key(place));
    }
}
