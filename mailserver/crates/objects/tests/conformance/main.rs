//! One suite for all back ends, and beside it what only one of them can show.
//!
//! The tests on Ceph are ignored unless asked for, and then fail without a lab: see `docs/testing.md`.

#![expect(clippy::unwrap_used, reason = "tests")]

#[cfg(feature = "ceph")]
mod ceph_only;
mod cluster;
mod embedded_only;
mod fixture;
mod guards;
#[cfg(feature = "ceph")]
mod lab;
mod locks;
mod metered;
mod naming;
mod reads;
mod simulated_only;
mod watches;

/// Makes a test of each case. `everywhere` is for any back end, `on_clusters` for those with pools.
macro_rules! suite {
    (everywhere: $($module:ident::$case:ident),+; on_clusters: $($cluster_case:ident),+;) => {
        mod simulated {
            use crate::fixture::Fixture;
            $(#[tokio::test(start_paused = true)]
            async fn $case() { crate::$module::$case(Fixture::simulated()).await })+
            $(#[tokio::test(start_paused = true)]
            async fn $cluster_case() { crate::cluster::$cluster_case(Fixture::simulated()).await })+
        }
        mod embedded {
            $(#[tokio::test]
            async fn $case() { crate::$module::$case(crate::fixture::Fixture::embedded()).await })+
        }
        #[cfg(feature = "ceph")]
        mod ceph {
            $(#[tokio::test]
            #[ignore = "needs the Ceph lab"]
            async fn $case() { crate::$module::$case(crate::lab::fixture().await).await })+
            $(#[tokio::test]
            #[ignore = "needs the Ceph lab"]
            async fn $cluster_case() { crate::cluster::$cluster_case(crate::lab::fixture().await).await })+
        }
    };
}

suite! {
    everywhere:
        reads::one_read_returns_every_part,
        reads::data_is_read_by_range,
        reads::each_range_stops_at_its_own_cap,
        reads::ranges_follow_prefix_and_start,
        reads::keys_are_changed_in_the_order_of_the_steps,
        reads::a_removed_object_leaves_nothing,
        guards::only_some_steps_create_an_object,
        guards::an_exclusive_create_has_one_winner,
        guards::versions_guard_a_write,
        guards::keys_compare_bytewise,
        guards::xattrs_compare_the_same_way,
        guards::the_failed_guard_is_named_and_nothing_is_written,
        guards::guards_see_the_object_before_the_write,
        guards::racing_swaps_lose_no_update,
        naming::namespaces_are_apart,
        naming::limits_are_exact,
        naming::malformed_requests_are_refused,
        naming::more_operations_than_the_throttle_admits_all_finish,
        naming::a_listing_pages_through_everything_once,
        watches::every_watcher_hears_a_notify,
        watches::a_watch_needs_its_object,
        watches::a_slow_watcher_learns_that_it_missed_some,
        locks::a_lock_has_one_holder,
        locks::an_expired_lock_cannot_be_renewed,
        locks::locks_change_the_version_and_watches_do_not;
    on_clusters:
        an_erasure_coded_pool_holds_data_and_xattrs_but_no_keys,
        a_full_cluster_refuses_growth_and_allows_removal,
        a_deleted_pool_never_looks_empty,
        a_write_can_land_after_its_time_out;
}
