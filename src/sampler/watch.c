/* The server's requests. The server faces clients, so all that it sends is checked as if they had. */

#include <string.h>

#include "sampler/internal.h"

static WatchedPeriod *find_period(Rounds *rounds, uint64_t period_ns) {
        for (WatchedPeriod *period = rounds->periods; period < rounds->periods + LINK_INTERVALS_MAX;
             period++)
                if (period->period_ns == period_ns)
                        return period;
        return NULL;
}

/* A period keeps its place in the table, because owners read that without a lock. */
void watches_schedule(Sampler *sampler) {
        UnitMask units[LINK_INTERVALS_MAX] = { 0 };
        Rounds *rounds = &sampler->rounds;
        uint32_t n_periods = 0;
        bool changed = false;

        for (uint32_t watch = 0; watch < sampler->n_watch_slots; watch++) {
                const Demand *demand = sampler->watches[watch];

                if (!demand || demand->period_ns == 0)
                        continue;

                WatchedPeriod *period = find_period(rounds, demand->period_ns) ?: find_period(rounds, 0);
                period->period_ns = demand->period_ns;
                for (size_t word = 0; word < ELEMENTSOF(demand->units.words); word++)
                        units[period - rounds->periods].words[word] |=
                                demand->n_groups > 0 ? demand->units.words[word] : UINT64_MAX;
        }

        for (uint32_t i = 0; i < LINK_INTERVALS_MAX; i++) {
                bool used = false;

                for (size_t word = 0; word < ELEMENTSOF(units[i].words); word++) {
                        changed |= atomic_exchange(&rounds->periods[i].units[word], units[i].words[word]) !=
                                   units[i].words[word];
                        used |= units[i].words[word] != 0;
                }
                if (used)
                        n_periods = i + 1;
                else
                        rounds->periods[i].period_ns = 0;
        }

        rounds->n_periods = n_periods;
        if (changed)
                sampler_stir(sampler);
}

void watch_end(Sampler *sampler, uint32_t watch, UnitMask *changed) {
        Demand *demand = TAKE_PTR(sampler->watches[watch]);

        if (!demand)
                return;

        sampler->n_holds -= demand->holds;
        demand_refer(demand, -1, changed);
        demand_free(sampler, demand);
        while (sampler->n_watch_slots > 0 && !sampler->watches[sampler->n_watch_slots - 1])
                sampler->n_watch_slots--;
}

static void end_watches(Sampler *sampler, uint32_t first, uint32_t end) {
        _cleanup_(plans_done) Plans plans = { 0 };
        UnitMask changed = { 0 };
        const Group *culprit;

        for (uint32_t watch = first; watch < end; watch++)
                watch_end(sampler, watch, &changed);

        /* Fewer groups always fit. Short of memory, the old plans stay until the next change. */
        if (memcmp(&changed, &(UnitMask){ 0 }, sizeof(changed)) != 0 &&
            plans_prepare(sampler, &changed, &plans, &culprit, NULL) >= 0) {
                plans_publish(sampler, &plans);
                sampler_stir(sampler);
        }
        watches_schedule(sampler);
}

void sampler_drop_watches(Sampler *sampler) {
        end_watches(sampler, 0, sampler->n_watch_slots);
}

static int check_period(Sampler *sampler, uint64_t period_ns, Error *error) {
        if (period_ns == 0)
                return 0;
        if (period_ns < LINK_INTERVAL_MIN_NS || period_ns > LINK_INTERVAL_MAX_NS)
                return error_set(error, -ERANGE, "the interval must be from 1 ms to 1 h");
        if (!find_period(&sampler->rounds, period_ns) && !find_period(&sampler->rounds, 0))
                return error_set(error, -E2BIG, "watches already use %d different intervals",
                                 LINK_INTERVALS_MAX);
        return 0;
}

static int admit(Sampler *sampler, const Demand *demand, int *ret_culprit, Error *error) {
        _cleanup_(plans_done) Plans plans = { 0 };
        UnitMask changed = { 0 };
        const Group *culprit;

        demand_refer(demand, 1, &changed);
        int r = plans_prepare(sampler, &changed, &plans, &culprit, error);
        if (r < 0)
                *ret_culprit = demand_find_group(demand, culprit);
        else
                r = demand_try_perf(sampler, demand, true, ret_culprit, error);
        if (r < 0) {
                demand_refer(demand, -1, &changed);
                return r;
        }

        plans_publish(sampler, &plans);
        return 0;
}

static int begin_watch(Sampler *sampler, const LinkRequest *request, int *ret_culprit, Error *error) {
        bool holds = request->type == LINK_HOLD;
        uint64_t period_ns = holds ? 0 : request->time_ns;
        Demand *demand;

        if (request->watch >= LINK_WATCHES_MAX || sampler->watches[request->watch])
                return error_set(error, -EINVAL, "the watch's number is not free");

        int r = check_period(sampler, period_ns, error);
        if (r >= 0)
                r = demand_new(sampler, request->events, holds ? 0 : request->n_events, true, &demand,
                               ret_culprit, error);
        if (r < 0)
                return r;

        r = admit(sampler, demand, ret_culprit, error);
        if (r < 0) {
                demand_free(sampler, demand);
                return r;
        }

        demand->period_ns = period_ns;
        demand->tag = request->tag;
        demand->holds = holds;
        sampler->n_holds += holds;
        sampler->watches[request->watch] = demand;
        sampler->n_watch_slots = MAX(sampler->n_watch_slots, request->watch + 1);
        watches_schedule(sampler);
        return 0;
}

/* A shorter pause never cuts a longer one short. */
static void pause_for(Sampler *sampler, uint64_t duration_ns) {
        LedgerHeader *header = sampler->ledger->header;
        uint64_t now_ns = host_now(sampler->host), until_ns = now_ns + MIN(duration_ns, NSEC_NEVER - now_ns);

        header->paused_until_ns = MAX(header->paused_until_ns, until_ns);
}

bool sampler_request(Sampler *sampler, const LinkRequest *request, size_t size, LinkMessage *ret_reply) {
        if (size < LINK_REQUEST_SIZE(0))
                return false;

        *ret_reply = (LinkMessage){
                .type = LINK_REPLY, .watch = request->watch, .tag = request->tag, .culprit = -1
        };
        if (request->n_events > LINK_EVENTS_MAX || size != LINK_REQUEST_SIZE(request->n_events)) {
                ret_reply->code = error_set(&ret_reply->error, -EBADMSG, "the request has the wrong length");
                return true;
        }

        switch (request->type) {
        case LINK_SAMPLE:
                sampler_demand_round(sampler);
                return false;
        case LINK_WATCH:
        case LINK_HOLD:
                ret_reply->code = begin_watch(sampler, request, &ret_reply->culprit, &ret_reply->error);
                return true;
        case LINK_UNWATCH:
                if (request->watch < LINK_WATCHES_MAX)
                        end_watches(sampler, request->watch, request->watch + 1);
                return false;
        case LINK_PAUSE:
                pause_for(sampler, request->time_ns);
                return true;
        case LINK_RESUME:
                sampler->ledger->header->paused_until_ns = 0;
                return true;
        default:
                ret_reply->code = error_set(&ret_reply->error, -EBADMSG, "the request has an unknown type");
                return true;
        }
}
