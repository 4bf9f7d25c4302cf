/* Which way each unit is counted, and the words for why. */

#include "base/text.h"
#include "sampler/internal.h"

static void use_perf(const Unit *unit, Route *route, const char *reason) {
        route->direct = false;
        route->blocked = !unit->has_driver;
        if (unit->has_driver) {
                TEXT_SET(route->notice.cause, "perf: %s", reason);
                route->notice.fix[0] = '\0';
                return;
        }

        TEXT_SET(route->notice.cause, "The kernel has no perf driver for %s, and %s", unit->info.name,
                 reason);
        TEXT_SET(route->notice.fix,
                 "Load the driver (amd_uncore on AMD, intel_uncore on Intel) and restart uncored%s",
                 unit->space == SPACE_NONE ? "" : ", or set Access=auto");
}

/* Lockdown cannot always be seen beforehand, so a refused write counts too where there is another way. */
static int check_registers(const Sampler *sampler, const Unit *unit, AccessPolicy policy,
                           Notice *ret_obstacle) {
        int r = sampler->host->ops->check_space(sampler->host, unit->space, ret_obstacle);

        if (r >= 0 && policy == ACCESS_AUTO && unit->has_driver &&
            (sampler->refused_spaces & BIT(unit->space)))
                return notice_set(ret_obstacle, -EPERM, "",
                                  "The kernel has refused a write to the registers");
        return r;
}

void route_choose(const Sampler *sampler, const Unit *unit, AccessPolicy policy, Route *ret) {
        Notice obstacle = { 0 };

        *ret = (Route){ .direct = true };
        if (unit->space == SPACE_NONE)
                use_perf(unit, ret, "nothing else reaches these counters");
        else if (policy == ACCESS_PERF)
                use_perf(unit, ret, "Access=perf is configured");
        else if (policy == ACCESS_AUTO && unit->access_rule == ACCESS_RULE_DRIVER_OWNS && unit->has_driver)
                use_perf(unit, ret, "the kernel's driver owns these counters");
        else if (check_registers(sampler, unit, policy, &obstacle) >= 0)
                TEXT_SET(ret->notice.cause, "direct: %s",
                         policy == ACCESS_DIRECT ? "Access=direct is configured"
                                                 : "the registers can be written");
        else if (policy == ACCESS_AUTO && unit->has_driver)
                use_perf(unit, ret, obstacle.cause);
        else
                *ret = (Route){ .direct = true, .blocked = true, .notice = obstacle };
}

bool sampler_can_reach(const Sampler *sampler, const Unit *unit, AccessPolicy access) {
        Route route;

        route_choose(sampler, unit, access, &route);
        return !route.blocked;
}

typedef struct Notices {
        Notice of[LEDGER_NOTICES_MAX];
        uint32_t count;
} Notices;

static void add_notice(Notices *notices, const Notice *notice) {
        for (uint32_t i = 0; i < notices->count; i++)
                if (streq(notices->of[i].cause, notice->cause))
                        return;
        if (notices->count < LEDGER_NOTICES_MAX)
                notices->of[notices->count++] = *notice;
}

static void note_rotation(Sampler *sampler, const UnitState *state, Notices *notices) {
        const Plan *plan = unit_plan(state);
        Turn turn;
        char setting[16] = "";
        Notice notice = {
                .fix = "Set the kernel parameter msr.allow_writes=on, or set Access=perf",
        };

        if (state->unit->space != SPACE_MSR || state->route.blocked ||
            slot_set_within(plan->direct, plan->exact))
                return;

        turn_choose(plan, ALL_COUNTERS, 0, &(Assignment){ 0 }, &turn);
        sampler->host->ops->read_file(sampler->host, "/sys/module/msr/parameters/allow_writes", setting,
                                      sizeof(setting));
        if (slot_set_within(turn.live, turn.assignment.placed) || startswith(setting, "on"))
                return;

        TEXT_SET(
                notice.cause,
                "Events rotate on the counters of %s, which makes the kernel log a warning about MSR writes every 30 s",
                state->unit->info.name);
        add_notice(notices, &notice);
}

void access_explain(Sampler *sampler) {
        LedgerHeader *header = sampler->ledger->header;
        Notices notices = { 0 };

        for (size_t i = 0; i < sampler->machine->n_notices; i++)
                add_notice(&notices, &sampler->machine->notices[i]);
        if (sampler->notice.cause[0])
                add_notice(&notices, &sampler->notice);

        FOREACH_UNIT(state, sampler) {
                if (state->route.blocked && !slot_set_is_empty(unit_plan(state)->wanted))
                        add_notice(&notices, &state->route.notice);
                note_rotation(sampler, state, &notices);
        }

        ledger_layout_begin(sampler->ledger);
        FOREACH_UNIT(state, sampler)
                TEXT_SET(state->record->access_reason, "%s", state->route.notice.cause);
        memcpy(header->notices, notices.of, notices.count * sizeof(Notice));
        header->n_notices = notices.count;
        ledger_layout_end(sampler->ledger);
}

void sampler_set_notice(Sampler *sampler, const Notice *notice) {
        sampler->notice = *notice;
        access_explain(sampler);
}
