/* The faults of the kernel's drivers, and the changes between perf and direct access. */

#include "rig.h"

#define SMALL OWNER_TABLE_MACHINE ",traffic=steady"
#define MISSES 0x0104
#define BEATS 0x0700fe1f
#define USUAL_EVENTS \
        EVENTS({ "amd_l3", 0xff04 }, { "amd_l3", MISSES }, { "amd_df", BEATS }, { "amd_umc", 0x10a })

static Rig *warm(const char *machine, AccessPolicy access) {
        Rig *rig = rig_counting(machine, access, USUAL_EVENTS);

        rig_run(rig, MSECS(2500));
        return rig;
}

static void assert_unavailable(const Rig *rig, const char *unit, uint32_t id, const char *words) {
        assert_int_equal(rig_domain(rig, unit, id)->status.state, DOMAIN_UNAVAILABLE);
        assert_contains(rig_domain(rig, unit, id)->status.reason, words);
}

static void test_perf_is_exact_and_writes_no_register(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_PERF);

        assert_all_exact(rig);
        assert_int_equal(rig_domain(rig, "amd_umc", 100)->status.access, DOMAIN_ACCESS_PERF);
        for (int cpu = 0; cpu < 8; cpu++)
                assert_int_equal(sim_cost(rig->host, cpu, SIM_COST_WRITES), 0);
}

static void test_auto_takes_perf_where_writes_are_forbidden(void **state) {
        static const char *const machines[] = { SMALL ",lockdown=on", SMALL ",msr=off" };

        for (size_t i = 0; i < ELEMENTSOF(machines); i++) {
                _rig_ Rig *rig = warm(machines[i], ACCESS_AUTO);

                assert_int_equal(rig_domain(rig, "amd_l3", 1)->status.access, DOMAIN_ACCESS_PERF);
                assert_all_exact(rig);
        }
}

static void test_lockdown_without_a_driver_says_why(void **state) {
        _rig_ Rig *rig = warm(SMALL ",lockdown=on,driver=off", ACCESS_AUTO);

        assert_unavailable(rig, "amd_df", 0, "ockdown");
}

static void test_lockdown_in_mid_run_ends_in_perf(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_AUTO);

        apply(rig->host, "lockdown", "on");
        apply(rig->host, "suspend", "");
        rig_run(rig, SECONDS(10));
        assert_all_counting(rig);
        assert_int_equal(rig_domain(rig, "amd_l3", 1)->status.access, DOMAIN_ACCESS_PERF);
}

static void test_a_change_of_access_keeps_the_totals(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_DIRECT);

        for (int i = 0; i < 2; i++) {
                rig_run_unsampled(rig, MSECS(300));
                rig->policy.access = i == 0 ? ACCESS_PERF : ACCESS_DIRECT;
                assert_int_equal(rig_reload(rig), 0);
                rig_run(rig, SECONDS(2));
                assert_all_exact(rig);
                assert_int_equal(rig_bank(rig, "amd_l3", 0).enabled, i == 0 ? 0x03 : 0x30);
        }
}

static void test_freeing_a_register_late_spares_the_perf_event_in_it(void **state) {
        _rig_ Rig *rig = rig_counting(
                "ryzen,cores=1,traffic=steady,take=amd_l3:all:1,take=amd_l3:all:2,take=amd_l3:all:3,take=amd_l3:all:4,take=amd_l3:all:5",
                ACCESS_AUTO, EVENTS({ "amd_l3", MISSES }));

        apply(rig->host, "lockdown", "on");
        rig->policy.access = ACCESS_PERF;
        assert_int_equal(rig_reload(rig), 0);
        rig_run(rig, SECONDS(2));

        apply(rig->host, "lockdown", "off");
        assert_int_equal(rig_reload(rig), 0);
        rig_run(rig, SECONDS(2));
        assert_all_exact(rig);
}

static void test_owners_follow_the_drivers_cpumask(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_PERF);

        for (size_t i = 0; i < ELEMENTSOF(owner_table); i++) {
                apply(rig->host, owner_table[i].verb, owner_table[i].cpu);
                rig_run(rig, SECONDS(3));
                assert_int_equal(rig_domain(rig, "amd_df", 1)->owner, rig_bank(rig, "amd_df", 1).perf_cpu);
                assert_int_equal(rig_domain(rig, "amd_l3", 2)->owner, rig_bank(rig, "amd_l3", 2).perf_cpu);
                if (i < 4)
                        assert_all_exact(rig);
        }
}

static void test_events_frozen_by_hotplug_are_reopened(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_PERF);

        apply(rig->host, "offline", "2-3");
        apply(rig->host, "online", "2-3");
        rig_run(rig, SECONDS(4));
        assert_int_equal(rig_domain(rig, "amd_l3", 1)->status.discards[DISCARD_FROZEN], 1);
        assert_all_counting(rig);
}

static void test_a_freeze_just_before_a_sample_shows_as_a_gap(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_PERF);

        rig_run_unsampled(rig, MSECS(499));
        apply(rig->host, "offline", "2-3");
        apply(rig->host, "online", "2-3");
        rig_run(rig, MSECS(4001));
        assert_int_equal(rig_tally(rig, "amd_l3", 1, MISSES).enabled_ns, SECONDS(7));
}

static void test_events_lost_in_suspend_are_reopened(void **state) {
        _rig_ Rig *rig = warm(SMALL, ACCESS_PERF);

        apply(rig->host, "suspend", "");
        rig_run(rig, SECONDS(4));
        assert_in_range(gap_of(rig_tally(rig, "amd_df", 0, BEATS)), 1, SECONDS(1));
        assert_all_counting(rig);
}

static void test_nodes_merged_by_package_are_not_passed_off_as_whole(void **state) {
        _rig_ Rig *rig = rig_counting("naples,cores=1,merged_nodes=on,traffic=steady", ACCESS_PERF,
                                      EVENTS({ "amd_df", 0x3807 }));

        rig_run(rig, SECONDS(2));
        for (uint32_t node = 0; node < 8; node++)
                if (node % 4 == 0)
                        assert_int_equal(rig_tally(rig, "amd_df", node, 0x3807).running_ns, SECONDS(2));
                else
                        assert_unavailable(rig, "amd_df", node, "node");
}

static void test_a_merged_umc_goes_to_its_own_node(void **state) {
        _rig_ Rig *rig = rig_counting("venice,caches=2,cores=1,channels=2,merged_nodes=on,traffic=steady",
                                      ACCESS_PERF, EVENTS({ "amd_umc", 0x10a }));

        rig_run(rig, SECONDS(2));
        assert_int_equal(rig_tally(rig, "amd_umc", 201, 0x10a).running_ns, SECONDS(2));
        assert_int_equal(rig_domain(rig, "amd_umc", 101)->status.state, DOMAIN_UNAVAILABLE);
}

static void test_umc_counters_that_would_stick_keep_counting(void **state) {
        _rig_ Rig *rig = rig_new("ryzen,cores=1,umc_sticks=on,traffic=top", ACCESS_PERF);

        rig->policy.interval_ns = SECONDS(600);
        assert_int_equal(rig_configure(rig, EVENTS({ "amd_umc", 0 }, { "amd_umc", 0x14 })), 0);
        rig_run(rig, HOURS(72));
        assert_all_exact(rig);
}

/* Linux takes 64 UMC counters for none, so its PMUs exist and never count. */
static void test_a_pmu_that_never_runs_gives_no_zero(void **state) {
        _rig_ Rig *rig = rig_counting("ryzen,cores=1,channels=16,traffic=steady", ACCESS_PERF,
                                      EVENTS({ "amd_umc", 0x10a }));

        rig_run(rig, SECONDS(5));
        assert_int_equal(rig_tally(rig, "amd_umc", 3, 0x10a).running_ns, 0);
        assert_int_not_equal(rig_domain(rig, "amd_umc", 3)->status.state, DOMAIN_COUNTING);
}

static void test_paranoid_level_3_is_named(void **state) {
        _rig_ Rig *rig = warm(SMALL ",paranoid=3", ACCESS_PERF);

        assert_unavailable(rig, "amd_df", 0, "paranoid");
        apply(rig->host, "paranoid", "2");
        rig_run(rig, SECONDS(15));
        assert_all_counting(rig);
}

static void test_the_descriptor_limit_is_named(void **state) {
        _rig_ Rig *rig = warm(SMALL ",descriptors=5", ACCESS_PERF);

        assert_unavailable(rig, "amd_l3", 3, "descriptor");
        apply(rig->host, "descriptors", "1000");
        rig_run(rig, SECONDS(15));
        assert_all_counting(rig);
}

/* Another perf user fills the fabric, so the kernel multiplexes. */
static void test_the_kernels_multiplexing_is_scaled(void **state) {
        _rig_ Rig *rig = rig_counting("rome,sockets=1,caches=1,traffic=steady", ACCESS_PERF,
                                      EVENTS({ "amd_df", 0x3807 }));
        const HostOps *ops = rig->host->ops;
        uint64_t start_ns = host_now(rig->host);
        int64_t type = 0;
        int others[4];

        assert_int_equal(host_read_number(rig->host, &type, "/sys/bus/event_source/devices/amd_df/type"), 0);
        for (int i = 0; i < 4; i++)
                others[i] = ops->perf_open(rig->host, (uint32_t) type, &(EventConfig){ { 6 } }, 0,
                                           i == 0 ? -1 : others[0]);
        assert_int_equal(ops->perf_enable(rig->host, others[0]), 0);
        rig_run(rig, SECONDS(10));

        Tally tally = rig_tally(rig, "amd_df", 0, 0x3807);
        uint64_t truth = truth_since(rig->host, "amd_df", 0, 0x3807, start_ns);
        assert_in_range(tally.running_ns, SECONDS(4), SECONDS(6));
        assert_in_range(tally.scaled, truth - truth / 100, truth + truth / 100);
        for (int i = 4; i-- > 0;)
                ops->perf_close(rig->host, others[i]);
}

static void test_a_driver_cpu_that_is_isolated_is_left_alone(void **state) {
        _rig_ Rig *rig = warm(SMALL ",isolate=2", ACCESS_PERF);

        assert_int_equal(rig_domain(rig, "amd_l3", 1)->status.state, DOMAIN_ISOLATED);
        assert_int_equal(sim_cost(rig->host, 2, SIM_COST_TOUCHES), 0);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_perf_is_exact_and_writes_no_register),
                cmocka_unit_test(test_auto_takes_perf_where_writes_are_forbidden),
                cmocka_unit_test(test_lockdown_without_a_driver_says_why),
                cmocka_unit_test(test_lockdown_in_mid_run_ends_in_perf),
                cmocka_unit_test(test_a_change_of_access_keeps_the_totals),
                cmocka_unit_test(test_freeing_a_register_late_spares_the_perf_event_in_it),
                cmocka_unit_test(test_owners_follow_the_drivers_cpumask),
                cmocka_unit_test(test_events_frozen_by_hotplug_are_reopened),
                cmocka_unit_test(test_a_freeze_just_before_a_sample_shows_as_a_gap),
                cmocka_unit_test(test_events_lost_in_suspend_are_reopened),
                cmocka_unit_test(test_nodes_merged_by_package_are_not_passed_off_as_whole),
                cmocka_unit_test(test_a_merged_umc_goes_to_its_own_node),
                cmocka_unit_test(test_umc_counters_that_would_stick_keep_counting),
                cmocka_unit_test(test_a_pmu_that_never_runs_gives_no_zero),
                cmocka_unit_test(test_paranoid_level_3_is_named),
                cmocka_unit_test(test_the_descriptor_limit_is_named),
                cmocka_unit_test(test_the_kernels_multiplexing_is_scaled),
                cmocka_unit_test(test_a_driver_cpu_that_is_isolated_is_left_alone),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
