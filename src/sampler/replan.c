/* Replacing units' plans as one transaction: all that can fail comes before anything changes. */

#include <string.h>

#include "sampler/internal.h"

void plans_done(Plans *plans) {
        for (size_t unit = 0; unit < UNITS_MAX; unit++)
                plan_free(TAKE_PTR(plans->of[unit]));
}

static int reserve_slots(Sampler *sampler, UnitState *state, uint32_t n_slots, Error *error) {
        for (size_t i = 0; i < state->n_domains && n_slots > state->reserved_slots; i++) {
                int r = ledger_reserve_slots(sampler->ledger, state->domains[i]->books.record, n_slots);

                if (r < 0)
                        return error_set(error, r == -ENOSPC ? -ENOMEM : r, "cannot enlarge the ledger: %s",
                                         strerror(-r));
        }

        state->reserved_slots = MAX(state->reserved_slots, n_slots);
        return 0;
}

int plans_prepare(Sampler *sampler, const UnitMask *units, Plans *plans, const Group **ret_culprit,
                  Error *error) {
        plans_done(plans);
        *ret_culprit = NULL;

        FOREACH_UNIT(state, sampler) {
                PlanInput input = { .unit = state->unit,
                                    .record = state->record,
                                    .groups = &state->groups,
                                    .direct = state->route.direct };

                if (!unit_mask_has(units, state->index) ||
                    (state->groups.n_groups == 0 && state->record->n_slots == 0))
                        continue;

                int r = plan_build(&input, &plans->of[state->index], ret_culprit, error);
                if (r >= 0)
                        r = reserve_slots(sampler, state, plans->of[state->index]->n_slots, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static void record_events(LedgerHeader *header, LedgerUnit *record, Plan *plan) {
        for (unsigned slot = 0; slot < MAX(plan->n_slots, record->n_slots); slot++) {
                PlanEvent *event = &plan->events[slot];
                bool wanted = slot_set_has(&plan->wanted, slot);

                if (wanted && event->serial == 0)
                        event->serial = ++header->last_serial;
                ledger_set_event(&record->events[slot], event->serial, wanted ? &event->config : NULL,
                                 event->direct ? NULL : event->constraint.perf_caveat);
        }
        record->n_slots = plan->n_slots;
}

static bool plan_in_use(const UnitState *state, const Plan *plan) {
        for (size_t i = 0; i < state->n_domains; i++)
                if (state->domains[i]->plan == plan)
                        return true;
        return false;
}

void plans_free_retired(UnitState *state, bool all) {
        for (Plan **link = &state->retired; *link;) {
                Plan *plan = *link;

                if (!all && plan_in_use(state, plan)) {
                        link = &plan->next_retired;
                        continue;
                }
                *link = plan->next_retired;
                plan_free(plan);
        }
}

void plan_retire(UnitState *state, Plan *replacement) {
        Plan *old = atomic_exchange(&state->plan, replacement ?: &empty_plan);

        if (old != &empty_plan) {
                old->next_retired = state->retired;
                state->retired = old;
        }
}

Plan empty_plan = { .version = 1, .poll_ns = NSEC_NEVER };

static bool uses_perf(const Plan *plan) {
        return !slot_set_within(plan->wanted, plan->direct);
}

bool sampler_uses_perf(const Sampler *sampler) {
        FOREACH_UNIT(state, sampler)
                if (uses_perf(unit_plan(state)))
                        return true;
        return false;
}

void plans_publish(Sampler *sampler, Plans *plans) {
        bool any = false;

        FOREACH_UNIT(state, sampler) {
                Plan *plan = TAKE_PTR(plans->of[state->index]);
                const Plan *old = unit_plan(state);

                if (!plan)
                        continue;

                ledger_layout_begin(sampler->ledger);
                record_events(sampler->ledger->header, state->record, plan);
                ledger_layout_end(sampler->ledger);

                /* Owners depend on whether the unit is used at all, and on whether through perf. */
                if (uses_perf(plan) != uses_perf(old) ||
                    slot_set_is_empty(plan->wanted) != slot_set_is_empty(old->wanted))
                        sampler->rounds.needs_scan = true;
                plan->version = ++sampler->last_plan_version;
                plan_retire(state, plan);
                plans_free_retired(state, false);
                any = true;
        }
        if (any)
                access_explain(sampler);
}
