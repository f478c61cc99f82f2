//! What the accounts of a process get of the spool, and of a rate.

use std::time::Duration;

use access::{SendingRate, Spool, SpoolFull};
use store::AccountName;
use store::SubmissionKind::{Notification, Redirect, Rejection, Submission, Vacation};

const MIB: u64 = 1 << 20;

fn names() -> [AccountName; 4] {
    ["a", "b", "c", "d"].map(|name| AccountName::new(name).unwrap())
}

#[test]
fn no_account_fills_the_spool_and_all_together_leave_room_for_the_mta() {
    let (spool, [a, b, c, d]) = (Spool::new(40 * MIB), names());
    let take = |account, mebibytes| {
        let mut claim = spool.claim(account);
        claim.grow_to(mebibytes * MIB).map(|()| claim)
    };
    let mut first = take(Some(&a), 4).unwrap();
    let second = take(Some(&a), 4).unwrap();
    assert_eq!((first.grow_to(6 * MIB + 1), first.grow_to(6 * MIB)), (Err(SpoolFull), Ok(())));
    let _others = [&b, &c].map(|account| take(Some(account), 10).unwrap());
    assert!(take(Some(&d), 2).is_err() && take(None, 11).is_err());
    let _mta = take(None, 10).unwrap();
    assert!(take(None, 2).is_err() && take(Some(&a), 1).is_ok(), "a small message needs no room");
    drop(second);
    assert!(take(Some(&a), 5).is_err() && take(Some(&a), 4).is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_rate_comes_back_evenly_and_is_each_accounts_own() {
    let (rate, [a, b, ..]) = (SendingRate::new(60.try_into().unwrap()), names());
    assert_eq!([61, 59, 2, 1, 1].map(|count| rate.take(&a, Submission, count)), [false, true, false, true, false]);
    assert!(rate.take(&b, Submission, 60));
    tokio::time::sleep(Duration::from_mins(10)).await;
    assert_eq!([11, 10].map(|count| rate.take(&a, Submission, count)), [false, true]);
    tokio::time::sleep(Duration::from_hours(5)).await;
    assert_eq!([61, 60].map(|count| rate.take(&a, Submission, count)), [false, true]);
}

#[tokio::test(start_paused = true)]
async fn what_scripts_send_is_counted_together_and_apart_from_the_users_own_mail() {
    let (rate, [a, ..]) = (SendingRate::new(4.try_into().unwrap()), names());
    let kinds = [Redirect, Vacation, Rejection, Notification];
    assert_eq!(kinds.map(|kind| rate.take(&a, kind, 1)), [true; 4]);
    assert_eq!(kinds.map(|kind| rate.take(&a, kind, 1)), [false; 4]);
    assert_eq!([4, 1].map(|count| rate.take(&a, Submission, count)), [true, false]);
}
