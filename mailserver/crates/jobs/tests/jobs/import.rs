use admin_api::{ImapServer, ImportPass, Passwords, Security, StartImport};

use super::*;

/// Its window is closed, so it never connects.
fn request() -> StartImport {
    let pass = ImportPass {
        server: ImapServer::new("127.0.0.1".into(), Security::Tls),
        source_users: Default::default(),
        is_final: false,
        quick: false,
        messages_per_second: None,
        bytes_per_second: None,
    };
    let window = Some(Window { hours: "03:00-03:01".into(), time_zone: "UTC".into() });
    let spec = JobSpec { window, ..for_alice(Work::Import { pass: Box::new(pass) }) };
    StartImport { spec, passwords: Passwords::One("hunter2".into()) }
}

async fn secrets(site: &Site) -> usize {
    site.admin.store.records().list_keys("secret/").await.unwrap().len()
}

#[tokio::test(start_paused = true)]
async fn passwords_are_kept_only_while_their_job_can_need_them() {
    let site = Site::with_accounts(0).await;
    assert!(matches!(site.board.submit(request().spec, None).await, Err(Error::Invalid(_))));
    let job = site.board.start_import(request(), Some("key")).await.unwrap();
    assert_eq!(secrets(&site).await, 1);
    site.board.cancel(&job.id).await.unwrap();
    assert_eq!(site.board.start_import(request(), Some("key")).await.unwrap().state, JobState::Cancelled);
    assert_eq!(secrets(&site).await, 0);

    // Whoever starts it dies before the job is written.
    let refuse =
        |call: &objects::Call<'_>| call.write.and(call.object).is_some_and(|it| it.name.starts_with("kv.job/"));
    site.admin.client.set_hook(move |call| refuse(call).then_some(Fault::Fail(objects::Error::TimedOut)));
    site.board.start_import(request(), None).await.unwrap_err();
    site.admin.client.clear_hook();
    assert_eq!(secrets(&site).await, 1);
    let _runner = site.runner().await;
    sleep(11 * MINUTE).await;
    assert_eq!(secrets(&site).await, 0);
}
