/* Changes to the configured events and to the access, which always win over watches. */

#include "base/log.h"
#include "base/text.h"
#include "sampler/internal.h"

static const UnitMask all_units = { { UINT64_MAX, UINT64_MAX } };
_Static_assert(ELEMENTSOF(all_units.words) == 2, "all_units has every bit set");

/* The watch to end so that the culprit has room: one that asks for it, or else one that pins counters of
 * its unit. -1 if the configuration alone is at fault. */
static int find_victim(const Sampler *sampler, const Group *culprit) {
        for (uint32_t watch = sampler->n_watch_slots; culprit && watch-- > 0;) {
                const Demand *demand = sampler->watches[watch];

                for (size_t i = 0; demand && i < demand->n_groups; i++)
                        if (demand->groups[i] == culprit ||
                            (culprit->tier < TIER_WATCH_PINNED && demand->groups[i]->unit == culprit->unit &&
                             demand->groups[i]->tier == TIER_WATCH_PINNED))
                                return (int) watch;
        }
        return -1;
}

static void refer_watches(Sampler *sampler, int change) {
        for (uint32_t watch = 0; watch < sampler->n_watch_slots; watch++)
                demand_refer(sampler->watches[watch], change, &(UnitMask){ 0 });
}

/* Given plans for the configuration alone, adds the watches that still fit and ends the others. */
static void publish_with_watches(Sampler *sampler, Plans *alone) {
        _cleanup_(plans_done) Plans plans = { 0 };
        const SamplerHooks *hooks = &sampler->rounds.hooks;
        const Group *culprit;
        Error error;
        int r = 0;

        while (sampler->n_watch_slots > 0 &&
               (r = plans_prepare(sampler, &all_units, &plans, &culprit, &error)) < 0) {
                int victim = find_victim(sampler, culprit);
                uint32_t watch = victim >= 0 ? (uint32_t) victim : sampler->n_watch_slots - 1;

                error_prefix(&error, "The configuration has changed: ");
                if (hooks->evict)
                        hooks->evict(hooks->data, watch, sampler->watches[watch]->tag, &error);
                watch_end(sampler, watch, &(UnitMask){ 0 });
        }

        plans_publish(sampler, sampler->n_watch_slots > 0 && r >= 0 ? &plans : alone);
        watches_schedule(sampler);
}

static int prepare_configuration(Sampler *sampler, const Demand *demand, Plans *plans, int *ret_culprit,
                                 Error *error) {
        UnitMask changed = { 0 };
        const Group *culprit;

        int r = demand_try_perf(sampler, demand, false, ret_culprit, error);
        if (r < 0)
                return r;

        demand_refer(demand, 1, &changed);
        demand_refer(sampler->configured, -1, &changed);
        refer_watches(sampler, -1);
        r = plans_prepare(sampler, &all_units, plans, &culprit, error);
        refer_watches(sampler, 1);
        if (r < 0) {
                *ret_culprit = demand_find_group(demand, culprit);
                demand_refer(sampler->configured, 1, &changed);
                demand_refer(demand, -1, &changed);
        }
        return r;
}

static int replace_configuration(Sampler *sampler, const EventRequest *events, size_t n_events,
                                 int *ret_culprit, Error *error) {
        _cleanup_(plans_done) Plans plans = { 0 };
        Demand *demand;

        int r = demand_new(sampler, events, n_events, false, &demand, ret_culprit, error);
        if (r < 0)
                return r;

        r = prepare_configuration(sampler, demand, &plans, ret_culprit, error);
        if (r < 0) {
                demand_free(sampler, demand);
                return r;
        }

        demand_free(sampler, TAKE_VALUE(sampler->configured, demand));
        publish_with_watches(sampler, &plans);
        return 0;
}

int sampler_configure(Sampler *sampler, const Policy *policy, const EventRequest *events, size_t n_events,
                      int *ret_culprit, Error *error) {
        _cleanup_free_ Route *routes = calloc(sampler->ledger->header->n_units + 1, sizeof(Route));
        Policy old_policy = sampler->policy;

        *ret_culprit = -1;
        if (!routes)
                return error_set(error, -ENOMEM, "out of memory");

        sampler->policy = *policy;
        FOREACH_UNIT(state, sampler) {
                routes[state->index] = state->route;
                route_choose(sampler, state->unit, policy->access, &state->route);
        }

        int r = replace_configuration(sampler, events, n_events, ret_culprit, error);
        if (r < 0) {
                sampler->policy = old_policy;
                FOREACH_UNIT(state, sampler)
                        state->route = routes[state->index];
                return r;
        }

        sampler->ledger->header->interval_ns = policy->interval_ns;
        access_explain(sampler);
        /* The scan wakes the owners, once each has what the new plan needs. */
        sampler->rounds.version++;
        sampler->rounds.needs_scan = true;
        return 0;
}

int sampler_inherit_events(Sampler *sampler, Error *error) {
        _cleanup_free_ EventRequest *events = NULL;
        _cleanup_(plans_done) Plans plans = { 0 };
        size_t n_events = 0, capacity = 0;
        const Group *culprit;
        PlanEvent event;
        int unused;

        FOREACH_UNIT(state, sampler) {
                state->route.direct = state->unit->space != SPACE_NONE;
                for (const LedgerEvent *known = state->record->events;
                     known < state->record->events + state->record->n_slots; known++) {
                        if (known->serial == 0 || plan_event_init(&event, state->unit, state->route.direct,
                                                                  &known->config, NULL) < 0)
                                continue;
                        if (!ARRAY_RESERVE(events, capacity, n_events + 1))
                                return error_set(error, -ENOMEM, "out of memory");

                        events[n_events] =
                                (EventRequest){ .code = { .unit = state->index, .config = known->config },
                                                .group = (uint32_t) n_events,
                                                .for_metric = true };
                        n_events++;
                }
        }

        int r = demand_new(sampler, events, n_events, false, &sampler->configured, &unused, error);
        if (r < 0)
                return r;

        demand_refer(sampler->configured, 1, &(UnitMask){ 0 });
        r = plans_prepare(sampler, &all_units, &plans, &culprit, error);
        if (r >= 0)
                plans_publish(sampler, &plans);
        return r;
}

/* Moves a unit whose way has closed, or that had none, to one that is open. A way that still reads is
 * better than none, so nothing becomes blocked here. */
void sampler_review_routes(Sampler *sampler) {
        FOREACH_UNIT(state, sampler) {
                _cleanup_(plans_done) Plans plans = { 0 };
                Route route, old = state->route;
                const Group *culprit;
                UnitMask unit = { 0 };

                if (!old.direct)
                        continue;
                route_choose(sampler, state->unit, sampler->policy.access, &route);
                if (route.blocked || (route.direct && !old.blocked))
                        continue;

                state->route = route;
                unit_mask_add(&unit, state->index);
                if (plans_prepare(sampler, &unit, &plans, &culprit, NULL) < 0) {
                        state->route = old;
                        continue;
                }

                log_info("%s is now counted by %s.", state->unit->info.name, route.notice.cause);
                plans_publish(sampler, &plans);
                access_explain(sampler);
                sampler->rounds.needs_scan = true;
        }
}
