use std::fs;
use std::os::unix::fs::symlink;
use std::sync::Arc;
use std::task::Poll;

use auth::{Backend, Hasher, PasswdFile, Purpose, Users};
use store::Quota;

use crate::support::{account, origin, password};

const DEFAULT_QUOTA: Quota = Quota { bytes: Some(7), messages: Some(9) };

fn users(text: &str) -> PasswdFile {
    PasswdFile::parse(text, DEFAULT_QUOTA).unwrap()
}

async fn logs_in(users: &PasswdFile, name: &str, given: &str) -> bool {
    users.ask(name, password(given)).await.unwrap().user().is_some()
}

async fn lookup(users: &PasswdFile, name: &str) -> Result<Option<auth::User>, auth::Unavailable> {
    Ok(users.ask(name, Purpose::Lookup).await?.user())
}

/// The hashes are the output of `doveadm pw -p secret`, and those without a scheme of crypt(3).
#[tokio::test]
async fn every_scheme_takes_only_the_right_password() {
    for stored in [
        "{plain}secret",
        "{PLAIN.B64}c2VjcmV0",
        "{SHA512-CRYPT}$6$NIK8ysZ9kcYGFMog$pnr19DMyKc6VJ15mUZBoOZzU9ZIinxSfdBSU8Nq7b86WUo7OQey8Ewzb9GI/hieOm.gjaadZZ3CciHl81CJ2j/",
        "{SHA256-CRYPT}$5$PEdfiL3ty1qTUnTD$ieU/1yJdcv7on8iF.P5HnqZx6Lq0LbpYF21GDdadQt0",
        "$6$my_salt@1$50qq4O0vosf.1fWZ4DAGsvz61Alv9Qon5UuyWfBL8urq07MDw6m2yiksIlfdVuBGsRorQ.LOeSk155dVc.tBQ0",
        "$6$rounds=12345$0123456789abcdef$755hxiwbN.3zLFSCb06ZZGstviFz0py7rYg8SAu1pvKORSYbdXYGTsLG4vOKj37iDUrQj6Dunal5IJknBsHoo.",
        "$5$rounds=1000$a_b$jFKgwMqfSCQ7Jac4jtrRTpwBbscEg9q43YL6rIYl4w/",
        "$5$$o1w7HPzHt8gHmL5zUzDkRqt6Az.BjDfkvuDNNLWnXx5",
        "{BLF-CRYPT}$2y$04$XXSBhIDEM933utCdCt8xqus7.IQTQOFSu1hUcYwEVY7vUNlDTVoWC",
        "$2y$04$d.vQ43NdzMRaGlKjlGahjeaAUzsNIZL90zd0DT./zkayslS8HjTJi",
        "{ARGON2I}$argon2i$v=19$m=32768,t=3,p=1$wMj0tYrEbeli3W9aHjqvtA$E7GwetdUEoDe5roAVAI7y2mCj7aaG1zybrskuIsEAOc",
        "{ARGON2ID}$argon2id$v=19$m=262144,t=3,p=1$fRsK4j+Fq/1mUUvPSZr/NQ$gWIooMzJ+L8hN5uMFh7UUL5ox+VhwsZsmYNLGq4ogFA",
        "$y$j9T$F5Jx5fExrKuPp53xLKQ..1$GmcwIgvdUC9qLWcKCi6gklUa1dM3ziD43YxYNURLKy0",
        "$1$E5189qyD$PsX9mkxLuEgFRSNx2a.YV1",
        "{MD5}$1$mJaZFum1$BraD78vBAtbGCvXTL.xai0",
        "{MD5-CRYPT}$1$UULbGZjB$zxAL0DEaZpgWZGDoZlzm2.",
        "{MD5}5ebe2294ecd0e0f08eab7690d2a6ee69",
        "{PLAIN-MD5}5ebe2294ecd0e0f08eab7690d2a6ee69",
        "{PLAIN-MD5.B64}Xr4ilOzQ4PCOq3aQ0qbuaQ==",
        "{LDAP-MD5}Xr4ilOzQ4PCOq3aQ0qbuaQ==",
        "{SMD5}NwqyoVcYEib3PuXKGy+R0fcvp0k=",
        "{CRAM-MD5}cd3ba7deaad6e5ca23448ba42e379747a9e0f7f1fbc00c8a81bbaac395731b56",
        "{PBKDF2}$1$35PNZqrw9VmFZYiT$5000$67ea9b861012dbc528d33df143fb9171ab066c58",
        "{SCRAM-SHA-1}4096,SibRNAKkhoSae4uY7fEIkg==,zzDkXs1dEHDxp2AAK0TyR784T/0=,xEsTMqWiyNKynDnZm1t2n8GWOQY=",
        "{SCRAM-SHA-256}4096,ofyq/NohWevT/MmI4lUe0w==,yzIuSViY1/8+jymqislekooF5Q4ZElEqR2ondMQepOc=,a+GDYfHPtKZSciEG3ygjHRiknD4AtkmjMQ4jpM+7ZbQ=",
        "{PLAIN.HEX}736563726574",
        "{SSHA512.HEX}83af32de45a9ba651457f2dd9ed533b477554c869c8b148055bf6814c968f63374c3131cc12877dd52ec25e953a296fae15084f95738c8936b3e66a08b08d1e83dfe8ff1",
        "{SHA512-CRYPT.B64}JDYkM2hTRzlwNDhaTkNGc0cwciR0L3h4N3pwVlRJNEVITlZTSlMxaFpvWVJJUFVBSUE5Z1lRQzBrSmlQVkt0UnZuZXQzN0J3cjFFeHd3YzBJdnI2NFM5bFMvVlRtRmVFUnNhMXc5Z3duMA==",
        "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=",
        "{SHA256.HEX}2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b",
        "{SSHA}qitaWTnKwnRNV2etnXF2vZV/xaQVsPU0",
        "{SSHA256}2Z8+EWlvJtLEBnL0qubUSf2X/saEZbrcfCtxufmWq3juNODa",
        "{SSHA512}6M/W3S3KmXU3laAr1+2wSTfTzowipBPmjC5zKk1AVc84mo2sYSMAE1wZHKBH1dSxSSXjofSzlNhtMFqo3tqrktbTYhY=",
    ] {
        let users = users(&format!("alice:{stored}"));
        assert!(logs_in(&users, "alice", "secret").await, "{stored}");
        assert!(!logs_in(&users, "alice", "Secret").await, "{stored}");
    }
}

#[tokio::test]
async fn files_as_people_save_them() {
    let users = users("\u{feff}# staff\r\n\r\n  Alice@Example.ORG:{PLAIN}a b#c \r\n\tÄrger:{PLAIN}x:1:1::/home::");
    let alice = users.ask("ALICE@example.org", password("a b#c")).await.unwrap().user().unwrap();
    assert_eq!(alice.account, store::AccountName::new("alice@example.org").unwrap());
    assert_eq!(account(users.ask("alice@EXAMPLE.org", Purpose::Lookup).await), "alice@example.org");
    assert!(logs_in(&users, "ärger", "x").await);
    assert!(!logs_in(&users, "nobody", "x").await && !logs_in(&users, "nobody", "a b#c").await);
}

#[tokio::test]
async fn locked_users_receive_mail_and_cannot_log_in() {
    let users = users("a:\nb:*\nc:{PLAIN}\nd:{PLAIN}*::::::nologin\ne:{PLAIN}*");
    for name in ["a", "b", "c", "d"] {
        assert!(lookup(&users, name).await.unwrap().is_some());
        assert!(!logs_in(&users, name, "").await && !logs_in(&users, name, "*").await);
    }
}

#[tokio::test]
async fn a_mark_locks_any_hash_but_is_part_of_a_plain_password() {
    for stored in ["{SSHA}!qitaWTnKwnRNV2etnXF2vZV/xaQVsPU0", "{ARGON2ID}*", "{PLAIN.B64}!c2VjcmV0", "!{PLAIN}secret"] {
        let users = users(&format!("a:{stored}"));
        assert!(lookup(&users, "a").await.unwrap().is_some() && !logs_in(&users, "a", "secret").await, "{stored}");
    }
    assert!(logs_in(&users("a:{PLAIN}!secret"), "a", "!secret").await);
}

#[tokio::test]
async fn a_file_without_users_at_the_start_disowns_nobody() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let users = PasswdFile::open(file.path(), DEFAULT_QUOTA, Hasher::default()).unwrap();
    assert!(lookup(&users, "a").await.is_err());
    fs::write(file.path(), "a:*").unwrap();
    assert!(lookup(&users, "a").await.unwrap().is_some() && lookup(&users, "b").await.unwrap().is_none());
}

#[tokio::test]
async fn quota_rules() {
    for (extra, bytes, messages) in [
        ("", Some(7), Some(9)),
        ("userdb_quota_rule=*:storage=2M userdb_quota_rule2=Trash:storage=+1G", Some(2 << 20), Some(9)),
        ("userdb_mail=x userdb_quota_rule=*:storage=2:messages=5", Some(2048), Some(5)),
        ("userdb_quota_storage_size=1G userdb_quota_message_count=3", Some(1 << 30), Some(3)),
        ("userdb_quota_rule=*:bytes=0:messages=0", None, None),
        ("userdb_quota_storage_size=unlimited userdb_quota_message_count=unlimited", None, None),
    ] {
        let quota = lookup(&users(&format!("a:{{PLAIN}}x::::::{extra}")), "a").await.unwrap().unwrap().quota;
        assert_eq!((quota.bytes, quota.messages), (bytes, messages), "{extra}");
    }
}

#[test]
fn a_bad_line_is_named_and_not_quoted() {
    for line in [
        "hunter2",
        "b:hunter2",
        "b:{MD4}hunter2",
        "b:{SHA512-CRYPT}$6$hunter2$cut",
        "b:$5$rounds=many$hunter2$jFKgwMqfSCQ7Jac4jtrRTpwBbscEg9q43YL6rIYl4w/",
        "b:{SSHA}hunter2",
        "b:{DES-CRYPT}hunter2Jx0lM",
        "b:{PBKDF2}$1$hunter2$0$67ea9b861012dbc528d33df143fb9171ab066c58",
        "b:{MD5-CRYPT}$1$hunter2$cut",
        "b:{PLAIN}hunter2::::::user=~admin",
        "b:{PLAIN}hunter2::::::user=%n",
        "b:{PLAIN}hunter2::::::user=a userdb_user=c",
        "b:{PLAIN}hunter2::::::user=c\nc:::::::user=a",
        "b:{PLAIN}hunter2:::::user=a",
        "b:{PLAIN}hunter2::::::domain=example.org",
        "# hunter2\rb:{PLAIN}x",
        "~b:{PLAIN}hunter2",
        "\"b:{PLAIN}hunter2\"",
        "“b”:{PLAIN}hunter2",
        "b:{PLAIN}hunter2::::::user=“a”",
        "b:{PLAIN}hunter2::::::userdb_acl_groups=„staff“",
        "A:{PLAIN}hunter2",
        "b:{PLAIN}hunter2\rc:{PLAIN}x",
        "b:{PLAIN}hunter2::userdb_quota_rule=*:storage=1G",
        "b:{PLAIN}hunter2::::::userdb_quota_rule=*:storage=1.5G",
        "b:{PLAIN}hunter2::::::userdb_quota_rule=storage=1G:messages=5",
        "b:{PLAIN}hunter2::::::allow_nets=192.0.2.0/24",
    ] {
        let error = PasswdFile::parse(&format!("a:{{PLAIN}}x\n\n{line}"), DEFAULT_QUOTA).err().unwrap().to_string();
        assert!(error.starts_with("line 3: ") && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn a_swapped_file_is_read_and_a_broken_one_disowns_nobody() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("users");
    let publish = |version: &str, text: &str| {
        fs::write(folder.path().join(version), text).unwrap();
        symlink(version, folder.path().join("next")).unwrap();
        fs::rename(folder.path().join("next"), &path).unwrap();
    };
    publish("1", "a:{PLAIN}x");
    let users = PasswdFile::open(&path, DEFAULT_QUOTA, Hasher::default()).unwrap();
    publish("2", "b:{PLAIN}x");
    assert!(logs_in(&users, "b", "x").await && lookup(&users, "a").await.unwrap().is_none());

    for breaking in
        [&(|| publish("3", "broken")) as &dyn Fn(), &|| publish("4", ""), &|| fs::remove_file(&path).unwrap()]
    {
        breaking();
        assert!(logs_in(&users, "b", "x").await);
        assert!(lookup(&users, "c").await.is_err() && users.ask("c", password("x")).await.is_err());
    }
    publish("5", "c:{PLAIN}x");
    assert!(lookup(&users, "c").await.unwrap().is_some() && lookup(&users, "b").await.unwrap().is_none());
}

#[test]
fn a_list_of_groups_is_read_whole_or_refused() {
    let parse =
        |groups: &str| PasswdFile::parse(&format!("a:{{PLAIN}}b::::::userdb_acl_groups={groups}"), Quota::default());
    for good in ["", "staff", "Staff,sales nologin", "staff userdb_other=1"] {
        assert!(parse(good).is_ok(), "{good}");
    }
    for bad in
        ["domain guests", "staff ,sales", "staff, sales", "staff;sales", "$staff", "\"a\"", "a userdb_acl_groups=b"]
    {
        assert!(parse(bad).err().unwrap().to_string().contains("userdb_acl_groups"), "{bad}");
    }
}

#[tokio::test]
async fn md5_takes_a_password_longer_than_its_block() {
    let given = format!("ü{}", "0123456789".repeat(7));
    for stored in [
        "{MD5-CRYPT}$1$ARS/XvWu$pahyxL.HWDMX9RGP8.KhA.",
        "{CRAM-MD5}07cd277ceffdbbe9995dc12605555ba922aa2ae763150f3bbfd2b129b03d581c",
    ] {
        assert!(logs_in(&users(&format!("a:{stored}")), "a", &given).await, "{stored}");
    }
}

#[tokio::test]
async fn an_alias_has_its_accounts_quota_and_its_own_password() {
    let users = users(
        "sales:::::::user=Alice\nphone:{PLAIN}app::::::userdb_user=alice\n\
         alice:{PLAIN}x::::::userdb_quota_rule=*:bytes=5\nrenamed:{PLAIN}x::::::user=old\n\
         left:{PLAIN}x::::::nologin\nback:{PLAIN}x::::::user=left",
    );
    let sales = lookup(&users, "sales").await.unwrap().unwrap();
    assert_eq!((sales.account.as_str(), sales.quota.bytes), ("alice", Some(5)));
    for (name, given, expected) in
        [("phone", "app", "alice"), ("sales", "x", "refused"), ("renamed", "x", "old"), ("back", "x", "refused")]
    {
        assert_eq!(account(users.ask(name, password(given)).await), expected, "{name}");
    }
}

#[tokio::test]
async fn a_token_needs_no_password_but_the_leave_to_log_in() {
    let users = users("a:*\nb:{PLAIN}x::::::nologin");
    assert_eq!(account(users.ask("a", Purpose::Token(origin())).await), "a");
    assert_eq!(account(users.ask("b", Purpose::Token(origin())).await), "refused");
}

#[test]
fn another_encoding_is_named_where_it_matters() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let open = |bytes: &[u8]| {
        fs::write(file.path(), bytes).unwrap();
        PasswdFile::open(file.path(), DEFAULT_QUOTA, Hasher::default()).err().map(|error| error.to_string())
    };
    assert_eq!(open(b"# Gr\xfc\xdfe\na:{PLAIN}x:::J\xfcrgen"), None);
    for bytes in [&b"a:{PLAIN}gr\xfcn"[..], b"\xff\xfe#\0\n\0"] {
        assert!(open(bytes).unwrap().contains("line 1: it holds a control character or is not UTF-8"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_of_the_file_needs_no_flush() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(file.path(), "a:{PLAIN}old").unwrap();
    let users = Users::of(Arc::new(PasswdFile::open(file.path(), DEFAULT_QUOTA, Hasher::default()).unwrap()));
    assert!(crate::support::login(&users, "a", "old").await.is_ok());
    fs::write(file.path(), "a:{PLAIN}newer").unwrap();
    assert_eq!(crate::support::login(&users, "a", "old").await, Err(auth::Refusal::Denied));
}

#[tokio::test]
async fn slow_hashes_wait_in_a_bounded_queue_away_from_the_caller() {
    let users = users("a:{MD5-CRYPT}$1$UULbGZjB$zxAL0DEaZpgWZGDoZlzm2.\nquick:{PLAIN}secret");
    let mut waiting = Vec::new();
    for _ in 0..5000 {
        let mut login = tokio::task::unconstrained(users.ask("a", password("secret")));
        match futures::poll!(&mut login) {
            Poll::Pending => waiting.push(login),
            Poll::Ready(Ok(_)) => {}
            Poll::Ready(Err(_)) => break,
        }
    }
    assert_eq!(waiting.len(), 1024);
    assert!(logs_in(&users, "quick", "secret").await && lookup(&users, "a").await.is_ok());
    drop(waiting);
    assert!(logs_in(&users, "a", "secret").await);
}

#[test]
fn a_hash_that_costs_too_much_is_a_bad_line() {
    let (short, salt) = ("GmcwIgvdUC9qLWcKCi6gklUa1dM3ziD43YxYNURLKy0", "fRsK4j+Fq/1mUUvPSZr/NQ");
    let argon2 = format!("$argon2id$v=19$#,p=1${salt}$gWIooMzJ+L8hN5uMFh7UUL5ox+VhwsZsmYNLGq4ogFA");
    let yescrypt = format!("$y$#$F5Jx5fExrKuPp53xLKQ..1${short}");
    for (hash, highest, too_high) in [
        (&*argon2, "m=1048576,t=4", "m=1048577,t=1"),
        (&argon2, "m=65536,t=64", "m=65536,t=65"),
        (&yescrypt, "jFT", "jGT"),
        (&yescrypt, "j9T", "j9T/z"),
        ("$2y$#$XXSBhIDEM933utCdCt8xqus7.IQTQOFSu1hUcYwEVY7vUNlDTVoWC", "16", "17"),
        (&format!("$5$rounds=#$salt${short}"), "1000000", "1000001"),
        ("{PBKDF2}$1$salt$#$67ea9b861012dbc528d33df143fb9171ab066c58", "5000000", "5000001"),
        ("{SCRAM-SHA-1}#,c2FsdA==,zzDkXs1dEHDxp2AAK0TyR784T/0=,x", "5000000", "4294967295"),
    ] {
        let fault = |cost| PasswdFile::parse(&format!("\na:{}", hash.replace('#', cost)), DEFAULT_QUOTA).err();
        assert_eq!(fault(highest), None, "{hash}");
        let error = fault(too_high).unwrap().to_string();
        assert!(error.starts_with("line 2: ") && error.ends_with("with a lower cost"), "{hash}: {error}");
    }
}
