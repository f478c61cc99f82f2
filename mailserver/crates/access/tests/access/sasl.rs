use access::sasl::{Exchange, Refusal, Step};

fn run(mechanism: &str, responses: &[&[u8]]) -> Result<(String, Vec<u8>), Refusal> {
    let mut exchange = Exchange::start(mechanism).unwrap();
    let mut responses = responses.iter();
    loop {
        match exchange.respond(responses.next().unwrap())? {
            Step::Continue(next) => exchange = next,
            Step::Done(credentials) => return Ok((credentials.name, credentials.password)),
        }
    }
}

#[test]
fn mechanisms_give_a_name_and_a_password() {
    let expected = Ok(("alice".into(), b"secret".to_vec()));
    assert_eq!(run("plain", &[b"\0alice\0secret"]), expected);
    assert_eq!(run("PLAIN", &[b"Alice\0alice\0secret"]), expected);
    assert_eq!(run("LOGIN", &[b"alice", b"secret"]), expected);
}

#[test]
fn bad_responses_are_refused() {
    assert_eq!(run("PLAIN", &[b"bob\0alice\0secret"]), Err(Refusal::OtherIdentity));
    for response in [&b""[..], b"alice\0secret", b"\0alice\0secret\0", b"\0\xff\0secret"] {
        assert_eq!(run("PLAIN", &[response]), Err(Refusal::Malformed));
    }
}
