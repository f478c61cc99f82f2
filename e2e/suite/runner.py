"""Plays the scenarios in order, on clusters that they share."""

import re
import subprocess
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack

from .scenarios import cost, crashes, faults, imports, jobs, lifecycle, maintenance, marks, migrations, on_rook, renewals
from .scenarios import backups, moving, ordeal, packages, resource, rollouts
from .scenarios import beside_dovecot, clients, delivery, logins, monitoring, plugin, push, reloads, reshards, serving, storage
from .site import Site
from .world import World

Scenario = Callable[[World], None]

# These touch only the run's own namespace and pools.
ANYWHERE: list[Scenario] = [
    serving.the_sample_gives_two_pods_on_one_store,
    serving.all_mail_goes_in_through_one_pod_and_out_through_the_other,
    serving.idle_wakes_for_a_delivery_on_the_other_pod,
    clients.mbsync_syncs_both_ways,
    serving.shardpostctl_in_one_pod_administers_the_whole_store,
    cost.deliveries_to_existing_accounts_take_at_most_7_operations,
    cost.concurrent_deliveries_to_one_account_take_at_most_3_operations,
    resource.mistakes_fail_the_apply,
    resource.the_operator_and_its_pods_have_few_rights,
    lifecycle.a_standby_takes_over_and_writes_nothing,
    lifecycle.damage_is_repaired_with_no_restart,
    lifecycle.a_bad_setting_is_reported_while_the_old_pods_serve,
    lifecycle.a_secret_that_is_anothers_or_missing_starts_no_pod,
    jobs.a_destructive_job_is_planned_confirmed_and_never_repeated,
    jobs.jobs_wait_are_cancelled_and_fail_each_by_itself,
    jobs.the_scrub_and_the_sweep_run_once_and_only_in_their_window,
    storage.wrong_swapped_and_recreated_pools_refuse_to_start,
]
LAB_FIRST: list[Scenario] = [storage.the_conformance_suite_passes_on_ceph]
LAB: list[Scenario] = [
    serving.the_services_carry_mail_and_ask_for_tls,
    clients.offlineimap_syncs_both_ways,
    clients.neomutt_searches_files_and_resumes,
    clients.imapclient_uses_the_extensions_across_two_pods,
    logins.each_back_end_gives_the_account_for_logins_and_deliveries,
    logins.haproxy_passes_on_the_clients_address,
    logins.a_flush_on_one_pod_ends_a_cached_login_on_the_other,
    logins.a_wrong_password_for_ldap_is_not_rolled_out,
    logins.a_back_end_that_is_down_bounces_no_mail,
    logins.fetchmail_empties_a_maildrop,
    logins.a_maildrop_is_locked_across_pods_until_its_holder_dies,
    delivery.postfix_delivers_and_refuses_with_no_backscatter,
    delivery.sieve_connect_manages_scripts,
    delivery.postfix_relays_a_redirect_and_one_vacation_reply,
    delivery.postfix_keeps_mail_while_an_account_is_locked,
    delivery.rspamd_learns_from_moves,
    delivery.a_global_script_that_does_not_compile_is_not_rolled_out,
    push.push_pods_scale_up_and_down_and_miss_no_change,
    storage.a_trials_claim_and_mail_outlive_the_resource,
    plugin.the_plugin_shows_status_and_runs_shardpostctl,
    monitoring.the_dashboard_has_data_and_the_alerts_name_real_series,
    rollouts.a_rolling_update_under_load_loses_nothing_though_the_operator_dies,
    rollouts.a_crashing_image_halts_with_the_old_pods_serving,
    rollouts.a_cluster_is_scaled_paused_and_stopped,
    rollouts.a_drain_takes_one_pod_at_a_time,
    marks.a_mark_waits_for_capable_pods_and_then_refuses_a_rollback,
    migrations.a_mark_and_a_migration_reach_schema_2_under_traffic_and_kills,
    migrations.a_move_of_the_system_pool_is_put_back_on_failure_and_completes_after_a_kill,
    backups.a_cluster_is_backed_up_to_s3_and_restored_into_fresh_pools,
    backups.a_backup_on_a_claim_gives_an_expunged_message_back,
    renewals.new_certificates_and_users_need_no_restart,
    on_rook.a_cluster_on_rook_follows_its_key_and_outlives_its_resource,
    reshards.an_index_waits_for_its_window_and_is_resharded_online,
    maintenance.connections_are_listed_and_closed_through_another_server,
    maintenance.a_batch_waits_for_an_osd_that_is_down_but_not_for_other_warnings,
    moving.accounts_move_from_a_live_dovecot_and_clients_download_nothing_again,
    imports.a_migration_pre_copies_lists_its_failures_and_cuts_over,
    moving.a_message_that_dovecot_cannot_read_is_named_and_comes_with_the_next_pass,
    moving.dovecots_maildir_and_mbox_import_as_dovecot_serves_them,
    moving.dovecot_opens_an_export_with_the_same_uids,
    crashes.killed_servers_and_runners_lose_nothing,
    faults.a_flipped_byte_gives_an_error_and_a_finding,
    faults.a_killed_embedded_server_loses_nothing,
    faults.a_full_disk_defers_mail_and_the_embedded_store_goes_on_when_there_is_room,
    faults.a_ceph_outage_restarts_no_pod,
    ordeal.each_fault_once_loses_nothing_and_service_returns,
]
FULL: list[Scenario] = [
    packages.cargo_installs_from_git_a_server_that_delivers_and_serves,
    packages.cargo_installs_from_packages_a_server_that_delivers_and_serves,
    packages.the_systemd_unit_is_valid_and_its_commands_serve_reload_and_stop,
    rollouts.a_rollback_takes_the_new_keys_out_first,
    rollouts.runners_take_the_workers_over_and_give_them_back,
    marks.a_mark_waits_the_full_three_minutes,
    jobs.a_job_that_has_started_is_cancelled,
    jobs.a_scrub_that_misses_its_window_waits_for_the_next,
    beside_dovecot.users_scripts_file_the_sample_mail_as_dovecot_does,
    reloads.the_store_check_writes_nothing_and_names_what_is_wrong,
    reloads.new_keys_users_and_monitors_take_over_under_load,
    reloads.a_blocklisted_server_comes_back_with_its_clients,
    crashes.minutes_of_killing_servers_and_runners_lose_nothing,
    maintenance.a_batch_scrub_of_ten_times_the_accounts_costs_ten_times_in_the_same_memory,
    ordeal.half_an_hour_of_faults_leaves_memory_descriptors_and_watches_level,
]
LAB_LAST: list[Scenario] = [
    lifecycle.upgrading_the_chart_upgrades_the_crds_and_restarts_no_mail_pod,
    lifecycle.uninstalling_keeps_the_mail,
    lifecycle.another_cluster_is_used_by_name_and_left_clean,
]


def scenarios_for(site: Site) -> list[Scenario]:
    return LAB_FIRST + ANYWHERE + LAB + (FULL if site.lab.full else []) + LAB_LAST if site.lab else ANYWHERE


def describe(world: World) -> None:
    if "kube" not in vars(world):
        return
    logs = "logs --selector=app.kubernetes.io/name --prefix --tail=15 --ignore-errors"
    for arguments in ("get shardpost,pods --output=wide", "get events --field-selector=type=Warning", logs):
        subprocess.run(world.kube.command(*arguments.split(), "--request-timeout=20s"), check=False)


def run(site: Site, only: str) -> int:
    chosen = [scenario for scenario in scenarios_for(site) if re.search(only, scenario.__name__)]
    passed = failed = 0
    with ExitStack() as cleanup:
        world = World(site, cleanup)
        for scenario in chosen:
            print(scenario.__name__)
            started = time.monotonic()
            try:
                scenario(world)
            except Exception as error:
                traceback.print_exc()
                describe(world)
                failed += 1
                # What is stuck would keep every later scenario waiting too.
                if isinstance(error, TimeoutError) or "cluster" not in vars(world):
                    break
            else:
                passed += 1
                print(f"    ok, {time.monotonic() - started:.0f} s")
        if site.lab:
            # The lab goes as a whole.
            cleanup.pop_all()
    print(f"e2e: {passed} passed, {failed} failed, {len(chosen) - passed - failed} skipped")
    return 0 if passed and not failed else 1
