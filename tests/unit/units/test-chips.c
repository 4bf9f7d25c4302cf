#include "rig.h"

#define TREE "/proc/device-tree"
#define CACHE TREE "/soc/bus@0/cache@2000"
#define BASE 0x1f2000

#define PUT_CELLS(path, ...) \
        put_cells(path, (uint32_t[]){ __VA_ARGS__ }, ELEMENTSOF(((uint32_t[]){ __VA_ARGS__ })))

static void put_cells(const char *path, const uint32_t *cells, size_t n) {
        for (size_t i = 0; i < n; i++)
                rig_write_at(4 * i, &(uint32_t){ htobe32(cells[i]) }, 4, path);
}

#define ADD_CACHE(compatible, id) add_cache(compatible, sizeof(compatible), id)

/* Two buses deep, under a root with 64-bit addresses. */
static void add_cache(const char *compatible, size_t size, uint32_t id) {
        rig_write("0-1\n", ONLINE_CPUS_PATH);
        rig_write_at(0, "A board", 8, TREE "/model");
        PUT_CELLS(TREE "/#address-cells", 2);
        PUT_CELLS(TREE "/soc/#address-cells", 1);
        PUT_CELLS(TREE "/soc/#size-cells", 1);
        PUT_CELLS(TREE "/soc/ranges", 0x8000, 0, 0x500000, 0x1000, 0, 0, 0x1f0000, 0x8000);
        rig_write("", TREE "/soc/bus@0/ranges");
        PUT_CELLS(CACHE "/reg", 0x2000, 0x1000);
        rig_write("", CACHE "/compatible");
        rig_write_at(0, compatible, size, CACHE "/compatible");
        rig_write_at(0, "arm,l220-cache", 15, TREE "/cache@0/compatible");
        rig_write_at(0, "disabled", 9, TREE "/cache@0/status");
        if (id) {
                rig_put32("/dev/mem", BASE, id);
                rig_put32("/dev/mem", BASE + 0xffc, 0);
        }
        rig_discover();
}

static void a_pl310_is_found_through_ranges(void **state) {
        ADD_CACHE("vendor,l2\0arm,pl310-cache", 0x410000c8);
        const Unit *unit = unit_named("l2c_310");
        Site site = site_of(unit, 1, 0);
        assert_string_equal(rig.machine->cpu.name, "A board");
        assert_true(site.port.space == SPACE_MMIO && site.port.address == BASE);
        assert_true(site.port.first_writable == 0x200 && site.port.last_writable == 0x210);
        assert_true(unit->saturates && unit->reset_at == 0 && unit->reset_needs_stop);

        Setting first = setting_of(unit, &site, 0, "event=0xf"),
                second = setting_of(unit, &site, 1, "event=2");
        assert_true(first.controls[0].reg == 0x208 && first.controls[0].value == 0x3c && first.reg == 0x210);
        assert_true(second.controls[0].reg == 0x204 && second.controls[0].value == 8 && second.reg == 0x20c);
        assert_true(first.controls[1].reg == 0x200 && first.controls[1].flags == CONTROL_GATE);
        assert_refused(unit, "event=0", "off");
}

static void older_parts_refuse_later_events(void **state) {
        ADD_CACHE("arm,pl310-cache", 0x410000c0);
        assert_refused(unit_named("l2c_310"), "event=0xa", "r0p0");

        ADD_CACHE("arm,pl310-cache", 0x41000081); /* the part knows better than the tree */
        assert_int_equal(accepted(unit_named("l2c_220"), "event=9").counters, 3);
        assert_refused(unit_named("l2c_220"), "event=0xa", "PL310");
}

static void assert_only_notice(const char *words) {
        assert_int_equal(rig.machine->n_units, 0);
        assert_int_equal(rig.machine->n_notices, 1);
        assert_contains(rig.machine->notices[0].cause, words);
}

static void other_controllers_are_refused(void **state) {
        ADD_CACHE("marvell,tauros3-cache\0arm,pl310-cache", 0);
        assert_only_notice("does not identify");
        ADD_CACHE("arm,l210-cache", 0x410000c8);
        assert_only_notice("arm,l210-cache");
        ADD_CACHE("marvell,aurora-outer-cache", 0x410000c8);
        assert_only_notice("aurora");
        ADD_CACHE("arm,pl310-cache", 0x41000041);
        assert_only_notice("does not identify");
        ADD_CACHE("vendor,other", 0);
        assert_only_notice("none of the counter blocks");

        ADD_CACHE("arm,pl310-cache", 0x410000c8);
        PUT_CELLS(CACHE "/reg", 0x9000);
        rig_discover();
        assert_only_notice("no usable address");
}

static void the_driver_alone_is_enough(void **state) {
        rig_write("0-1\n", ONLINE_CPUS_PATH);
        rig_pmu("l2c_310", 7, "1\n");
        rig_discover();
        assert_int_equal(rig.machine->n_units, 1);
        assert_true(unit_named("l2c_310")->has_driver && unit_named("l2c_310")->space == SPACE_NONE);
        assert_string_equal(target_of(unit_named("l2c_310"), 0, "0-1"), "7@1");
}

static const Unit *add_torrent(void) {
        rig_write("2-3\n", ONLINE_CPUS_PATH);
        rig_write("", TREE "/hfi-iohub@1/name");
        rig_discover();
        return unit_named("torrent");
}

static void torrent_fields_are_packed_as_documented(void **state) {
        static const struct {
                const char *terms;
                unsigned counter;
                uint32_t reg;
                uint8_t shift, width, prescale;
                uint64_t controls[2][2];
        } cases[] = {
                { "pmu=1,unit=0,counter=0,event=7", 0, 1, 48, 16, 16, { { 0, 0x020e000000000000 } } },
                { "pmu=1,unit=0,counter=3,event=1", 3, 1, 0, 16, 16, { { 0, 0x0200010000000000 } } },
                { "pmu=1,unit=1,counter=0,event=0xd", 4, 3, 32, 16, 16, { { 2, 0x031a000000000000 } } },
                { "pmu=1,unit=1,counter=3,event=1", 7, 4, 48, 16, 16, { { 2, 0x0300002000000000 } } },
                { "pmu=1,unit=1,counter=6,event=1", 10, 4, 0, 16, 16, { { 2, 0x0300000002000000 } } },
                { "pmu=1,unit=2,event=0x21",
                  12,
                  13,
                  0,
                  32,
                  32,
                  { { 12, 0x0021000000000000 }, { 11, 0x8400000000000000 } } },
                { "pmu=1,unit=2,input=1,mode=1,event=5",
                  14,
                  13,
                  0,
                  16,
                  16,
                  { { 12, 5 }, { 11, 0xa010000000000000 } } },
                { "pmu=1,unit=2,mode=2,event=1",
                  11,
                  13,
                  32,
                  32,
                  0,
                  { { 12, 0x0100000000000000 }, { 11, 0xc800000000000000 } } },
                { "pmu=1,unit=3,counter=0,mode=3,threshold=1",
                  15,
                  5,
                  0,
                  16,
                  0,
                  { { 5, 0xe020000000000000 } } },
                { "pmu=1,unit=3,counter=3,mode=3,threshold=2",
                  18,
                  6,
                  16,
                  16,
                  0,
                  { { 5, 0xe000000000000000 }, { 6, 0x0002000000000000 } } },
                { "pmu=1,unit=4,counter=3", 30, HYPERVISOR_DUMP_REGISTER + 4, 0, 64, 0 },
                { "pmu=1,unit=5", 31, HYPERVISOR_DUMP_REGISTER, 0, 64, 0 },
        };
        const Unit *unit = add_torrent();

        assert_int_equal(encode(unit, "pmu=1,unit=1,counter=2,event=7").words[0], 0x01100207);
        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                Setting setting = setting_of(unit, NULL, cases[i].counter, cases[i].terms);

                assert_int_equal(setting.reg, cases[i].reg);
                assert_int_equal(setting.shift, cases[i].shift);
                assert_int_equal(setting.width, cases[i].width);
                assert_int_equal(setting.prescale, cases[i].prescale);
                assert_int_equal(setting.n_controls,
                                 (cases[i].controls[0][1] != 0) + (cases[i].controls[1][1] != 0));
                for (size_t k = 0; k < setting.n_controls; k++) {
                        assert_int_equal(setting.controls[k].reg, cases[i].controls[k][0]);
                        assert_int_equal(setting.controls[k].value, cases[i].controls[k][1]);
                }
        }
}

static bool agree(const Unit *unit, const char *one, const char *other) {
        Constraint a = accepted(unit, one), b = accepted(unit, other);

        return ((a.shared_value ^ b.shared_value) & a.shared_mask & b.shared_mask) == 0;
}

static void torrent_blocks_share_their_modes(void **state) {
        const Unit *unit = add_torrent();

        assert_true(agree(unit, "pmu=1,unit=2,mode=1", "pmu=1,unit=2,mode=1,input=1,event=3"));
        assert_false(agree(unit, "pmu=1,unit=2,mode=1", "pmu=1,unit=2,mode=2"));
        assert_true(agree(unit, "pmu=1,unit=2,mode=1", "pmu=1,unit=3,mode=3"));
        assert_false(agree(unit, "pmu=1,unit=3,mode=3", "pmu=1,unit=3,counter=1,mode=2"));
        assert_false(agree(unit, "pmu=1,unit=3,mode=3", "pmu=1,unit=3,counter=1,mode=3,event=1"));
        assert_int_equal(accepted(unit, "pmu=1,unit=2,mode=2").counters, 0x3 << 11);
        assert_int_equal(accepted(unit, "pmu=1,unit=2,mode=1").counters, 0xf << 11);

        assert_int_equal(accepted(unit, "pmu=1,event=1").wrap_ns / (10 * NSEC_PER_MSEC), 143);
        assert_int_equal(accepted(unit, "pmu=1,unit=2,mode=3").wrap_ns / NSEC_PER_USEC, 21);
        assert_int_equal(accepted(unit, "pmu=1,unit=2").wrap_ns / NSEC_PER_SEC / 31557600, 194);
}

static void torrent_refuses_what_would_spill(void **state) {
        const Unit *unit = add_torrent();

        assert_refused(unit, "event=1", "pmu must be 1");
        assert_refused(unit, "pmu=1,unit=6", "unit must be");
        assert_refused(unit, "pmu=1,event=9", "WXYZ has no event 0x9");
        assert_refused(unit, "pmu=1,event=0", "no event");
        assert_refused(unit, "pmu=1,unit=1,event=0x41", "no event");
        assert_refused(unit, "pmu=1,unit=1,counter=7,event=1", "0 to 6");
        assert_refused(unit, "pmu=1,unit=2,event=0x20", "no event");
        assert_refused(unit, "pmu=1,unit=2,input=2", "input");
        assert_refused(unit, "pmu=1,unit=2,counter=1", "takes no counter");
        assert_refused(unit, "pmu=1,unit=3,event=1,threshold=1", "takes no threshold");
        assert_refused(unit, "pmu=1,unit=3,counter=4,mode=1", "takes no mode");
        assert_refused(unit, "pmu=1,unit=5,counter=1", "0 to 0");
}

static void raw_events_are_tried_only_beside_the_torrent_pmu(void **state) {
        PerfTarget target;
        CpuSet cpus;

        assert_contains(target_of(add_torrent(), 0, "2-3"), "never in mainline");
        rig_pmu("torrent", 8, NULL);
        const Unit *unit = add_torrent();
        cpu_set_parse("2-3", &cpus);
        assert_int_equal(unit->ops->perf_target(unit, rig.host, NULL, &cpus, &target, NULL), 0);
        assert_true(target.type == 8 && target.second_type == 4 && target.cpu == 2);
        assert_int_equal(rig.machine->n_units, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                RIG_TEST(a_pl310_is_found_through_ranges),
                RIG_TEST(older_parts_refuse_later_events),
                RIG_TEST(other_controllers_are_refused),
                RIG_TEST(the_driver_alone_is_enough),
                RIG_TEST(torrent_fields_are_packed_as_documented),
                RIG_TEST(torrent_blocks_share_their_modes),
                RIG_TEST(torrent_refuses_what_would_spill),
                RIG_TEST(raw_events_are_tried_only_beside_the_torrent_pmu),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
