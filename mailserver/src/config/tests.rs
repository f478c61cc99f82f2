use super::*;

fn parse(text: &str, environment: &[(&str, &str)]) -> Result<Config, String> {
    let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    let config = Config::parse(text, environment);
    let valid = config.and_then(|config| config.validate().and_then(|()| config.store_settings()).map(|_| config));
    valid.map_err(|error| format!("{error:#}"))
}

const EMBEDDED: &str = "embedded: {path: data}\n";

#[test]
fn an_unknown_key_is_named_with_the_nearest_known_one() {
    for (text, key, nearest) in [
        ("imap: {adr: x}", "imap.adr", "imap.addr"),
        ("lmpt: {addr: x}", "lmpt", "lmtp"),
        ("IMAP:", "IMAP", "imap"),
        ("auth: {passwdFile: x}", "auth.passwdFile", "auth.passwd_file"),
        ("lmtp: {max_message_size: 1M}", "lmtp.max_message_size", "server.max_message_size"),
        ("lmtp: {address: x}", "lmtp.address", "lmtp.addr"),
        ("auth:\npasswd_file: users", "passwd_file", "auth.passwd_file"),
    ] {
        let expected = format!("unknown key `{key}`; the nearest known key is `{nearest}`");
        assert_eq!(parse(&format!("{EMBEDDED}{text}"), &[]).unwrap_err(), expected);
    }
    let error = parse(EMBEDDED, &[("SHARDPOST_IMAP__ADR", "x")]).unwrap_err();
    assert_eq!(error, "SHARDPOST_IMAP__ADR: unknown key `imap.adr`; the nearest known key is `imap.addr`");
}

#[test]
fn a_bad_value_is_named() {
    for (text, expected) in [
        ("imap: {addr: 143}", "imap.addr: "),
        ("imap: 143", "imap must consist of"),
        ("imap: {tls_addr: '[::]:993'}", "imap.tls_addr needs tls.cert_file"),
        ("imap: {addr: '[::]:143'}\nlmtp: {addr: '[::]:143'}", "lmtp.addr and imap.addr"),
        ("pop3: {tls_addr: '[::]:995'}", "pop3.tls_addr needs tls.cert_file"),
        ("pop3: {proxy_protocol: true}", "pop3.proxy_protocol needs edge.trusted_proxies"),
        ("pop3: {idle_timeout_seconds: 0}", "pop3.idle_timeout_seconds is 0"),
        ("jmap: {forwarded_headers: true}", "jmap.forwarded_headers needs edge.trusted_proxies"),
        ("jmap: {public_url: mail.example.org}", "jmap.public_url is "),
        ("jmap: {cors_origins: ['https://example.org/']}", "jmap.cors_origins: "),
        ("jmap: {push: {allowed_networks: [office]}}", "jmap.push.allowed_networks: \"office\""),
        ("jmap: {push: {max_lifetime: 24h}}", "jmap.push.max_lifetime is 86400"),
        ("jmap: {push: {contact: postmaster@example.org}}", "jmap.push.contact is "),
        ("edge: {trusted_proxies: [10.0.0.1/8]}", "edge.trusted_proxies: 10.0.0.1/8 has bits"),
        ("edge: {trusted_proxies: [10.0.0.1, 0.0.0.0/0]}", "edge.trusted_proxies has all addresses"),
        ("edge: {trusted_proxies: ['::/0']}", "edge.trusted_proxies has all addresses"),
        ("edge: {trusted_proxies: ['::ffff:0:0/96']}", "edge.trusted_proxies has all addresses"),
        ("server: {max_spool_size: 399M}", "server.max_spool_size is "),
        ("outgoing: {max_recipients_per_hour: 99}", "outgoing.max_recipients_per_hour is 99"),
        ("edge: {exempt_networks: [office]}", "edge.exempt_networks: \"office\""),
        ("edge: {max_connections_per_address: 0}", "edge.max_connections_per_address is 0"),
        ("edge: {max_connections_per_address: -1}", "edge.max_connections_per_address: "),
        ("tls: {certificates: [{cert_file: a}]}", "tls.certificates[0]: missing field `key_file`"),
        ("quota: {storage: lots}", "quota.storage: \"lots\" is not a size"),
        ("server: {mbox_shard_size: 0}", "server.mbox_shard_size is 0"),
        ("server: {hostname: \"a\\r\\nb\"}", "server.hostname"),
        ("store: {id: abc}", "store.id: a store id is 32 hex digits"),
        ("server: {withhold_capabilities: [quota]}", "server.withhold_capabilities: \"quota\""),
        ("backup: {s3: {bucket: mail}}", "backup.s3.access_key_id_file is missing"),
        ("backup: {path: a, s3: {bucket: mail}}", "set only one of backup.path and backup.s3"),
        ("log: {format: xml}", "log.format: "),
        ("ceph: {conf: x}", "set exactly one"),
        ("embedded: {path: again}", "duplicate"),
    ] {
        let error = parse(&format!("{EMBEDDED}{text}"), &[]).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
    assert!(parse("ceph: {conf: x, data_pool: shardpost-index}", &[]).unwrap_err().contains("different pools"));
}

#[test]
fn the_environment_overrides_the_file() {
    let digits = "12345678901234567890123456789012";
    let environment = [
        ("SHARDPOST_IMAP__ADDR", "[::1]:143"),
        ("SHARDPOST_LMTP__ADDR", ""),
        ("SHARDPOST_STORE__ID", digits),
        ("SHARDPOST_AUTH__ALLOW_PLAINTEXT", "true"),
        ("SHARDPOST_QUOTA__STORAGE", "2G"),
        ("SHARDPOST_PORT", "tcp://10.0.0.1:143"),
    ];
    let text = format!("{EMBEDDED}imap: {{addr: '127.0.0.1:1143'}}\nlmtp: {{addr: '127.0.0.1:2424'}}");
    let config = parse(&text, &environment).unwrap();
    assert_eq!((config.imap.addr, config.lmtp.addr), ("[::1]:143".parse().ok(), None));
    assert_eq!(config.store.id.as_deref(), Some(digits));
    assert!(config.auth.allow_plaintext);
    assert_eq!(config.default_quota(), store::Quota { bytes: Some(2 << 30), messages: None });
}

#[test]
fn private_addresses_have_a_limit_only_if_one_is_set() {
    let exempt = |text: &str| {
        let limits = parse(&format!("{EMBEDDED}{text}"), &[]).unwrap().limits().unwrap();
        ["10.1.2.3", "::1", "192.0.2.1", "2001:db8::1"].map(|address| limits.exempt.contains(address.parse().unwrap()))
    };
    assert_eq!(exempt("edge: {exempt_networks: [192.0.2.1]}"), [true, true, true, false]);
    assert_eq!(
        exempt("edge: {exempt_networks: [192.0.2.1], max_connections_per_address: 9}"),
        [false, false, true, false]
    );
}

#[test]
fn a_file_from_windows_reads_the_same() {
    let config = parse("\u{feff}embedded:\r\n  path: data\r\n\r\n# none yet\r\nimap:\r\n", &[]).unwrap();
    assert_eq!(config.embedded.unwrap().path, PathBuf::from("data"));
}

#[test]
fn a_decomposed_name_is_the_same_name() {
    let config = parse(&format!("{EMBEDDED}imap: {{shared_prefix: Bu\u{308}ro}}"), &[]).unwrap();
    assert_eq!(config.imap.options().unwrap().shared_prefix.unwrap().leaf(), "B\u{fc}ro");
}

#[test]
fn what_an_editor_has_done_is_named_with_its_line() {
    let read = |bytes: &[u8]| Config::read(bytes, []).map_err(|error| format!("{error:#}"));
    for (text, expected) in [
        ("imap:\r\n  shared_prefix: “Shared”", "line 3: imap.shared_prefix: typographic quotes"),
        ("imap:\n  metadata_admins: [a,\n    ‘b’]", "line 4: imap.metadata_admins[1]: typographic quotes"),
        ("imap:\n  shared_prefix:\u{a0}Shared", "line 3: imap: there is a no-break space"),
        ("imap:\n\u{a0}\u{a0}separator: .", "line 3: there is a no-break space"),
        ("imap:\n  shared_prefix: Shared\u{a0}", "line 3: imap.shared_prefix: there is a no-break space"),
        ("imap:\n\tseparator: .", "line 3: indent with spaces"),
        ("imap:\n  separator: .\n  separator: /", "line 4: imap: the key `separator` is there twice"),
        ("\nembedded: {}", "line 3: the key `embedded` is there twice"),
        ("imap:\n  separator: .\n  adr: x", "line 4: unknown key `imap.adr`"),
        ("lmtp: {addr: '[::]:1'}\nimap:\n  addr: 143", "line 4: imap.addr: "),
        ("imap:\n  addr:[::]:143", "line 2: imap must consist of"),
    ] {
        let error = read(format!("{EMBEDDED}{text}").as_bytes()).unwrap_err();
        assert!(error.starts_with(expected), "{text:?}: {error}");
    }
    let utf16 = Vec::from_iter(EMBEDDED.encode_utf16().flat_map(u16::to_le_bytes));
    for (bytes, line) in [(&utf16[..], 1), (&[b"\xff\xfe", &utf16[..]].concat(), 1), (b"\n# Gr\xfc\xdfe", 2)] {
        assert_eq!(read(bytes).unwrap_err(), format!("line {line}: this is not UTF-8; save the file as UTF-8"));
    }
    assert!(read(b"```yaml\nimap:\n```").unwrap_err().starts_with("line 1: "));

    let meant = "\u{feff}# “so”\r\nimap:\t\r\n  shared_prefix:\t'“Shared”'  \r\nquota:\r\n  warning_text: |\r\n    “Full”\r\nlog:";
    let config = read(meant.as_bytes()).unwrap();
    assert_eq!((&*config.imap.shared_prefix, &*config.quota.warning_text), ("“Shared”", "“Full”\n"));

    let variable = [("SHARDPOST_IMAP__ADDR".into(), "143".into())];
    assert!(Config::read(b"imap: {addr: '[::]:143'}", variable).unwrap_err().to_string().starts_with("imap.addr: "));
}
