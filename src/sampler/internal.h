#pragma once

/* The main thread's state, shared by the files that decide what is counted, how and by whom. */

#include "base/text.h"
#include "sampler/owner.h"

/* How a unit is reached. */
typedef struct Route {
        bool direct;
        bool blocked;  /* neither way works */
        Notice notice; /* the cause is the reason for the choice; a fix is given only if blocked */
} Route;

typedef struct UnitState {
        const Unit *unit;
        LedgerUnit *record;
        uint32_t index;
        Route route;

        GroupList groups;
        SharedPointer plan;
        Plan *retired; /* replaced, but maybe still in an owner's hands */

        CpuSet scanned;
        Domain **domains; /* by id and part */
        size_t n_domains, domains_capacity;
        uint32_t reserved_slots;
} UnitState;

/* What the configuration or one watch asks for. */
typedef struct Demand {
        Group **groups;
        int *first_events; /* for each group, the index of its first event in the request */
        size_t n_groups;
        UnitMask units;
        uint64_t period_ns; /* or 0 */
        uint64_t tag;
        bool holds; /* the counters free */
} Demand;

struct Sampler {
        Host *host;
        const Machine *machine;
        Ledger *ledger;
        Policy policy;
        Notice notice;
        bool running, threaded;

        UnitState *units[UNITS_MAX];
        uint64_t last_plan_version;
        Demand *configured;
        Demand *watches[LINK_WATCHES_MAX];
        uint32_t n_watch_slots; /* no watch is at this index or above */
        unsigned n_holds;

        CpuSet online, isolated, allowed, home;
        DomainTable table;
        Owner *caretaker;
        Owner *owners[CPUS_MAX];
        bool has_uncounted; /* some listed domain is the caretaker's */
        bool has_unlocated; /* some online CPU has not told which domains it belongs to */
        bool has_offline;
        uint64_t refused_spaces; /* mask of those in which the kernel has refused a write */
        uint64_t next_scan_ns, next_route_check_ns;
        Rounds rounds;
};

/* The first unit at this index or above that the machine has. */
static inline UnitState *next_unit(const Sampler *sampler, uint32_t index) {
        for (; index < sampler->ledger->header->n_units; index++)
                if (sampler->units[index])
                        return sampler->units[index];
        return NULL;
}

#define FOREACH_UNIT(state, sampler)                            \
        for (UnitState *state = next_unit(sampler, 0); (state); \
             (state) = next_unit(sampler, (state)->index + 1))

static inline const Plan *unit_plan(const UnitState *state) {
        return state->plan;
}

/* access.c */
void route_choose(const Sampler *sampler, const Unit *unit, AccessPolicy policy, Route *ret);
/* Tells the ledger why each unit is counted the way it is, and what the user should know. */
void access_explain(Sampler *sampler);

/* topology.c */
int topology_restore(Sampler *sampler);
bool unit_has_claims(const UnitState *state);
int topology_read_cpus(Sampler *sampler);
/* Keeps this thread off isolated CPUs, and with it every thread and child that it starts. */
void topology_avoid_isolated(Sampler *sampler);
/* Finds the unit's domains on the online CPUs that have not been asked yet. */
int topology_locate(Sampler *sampler, UnitState *state);

/* election.c */
/* Finds new domains, gives each its owner and starts the threads. Returns whether anything changed. */
bool election_hold(Sampler *sampler);
/* Some domain's way into perf; -ENODEV with the reason if none has one. */
int election_any_perf_target(Sampler *sampler, UnitState *state, PerfTarget *ret, Error *error);

/* demand.c */
int demand_new(Sampler *sampler, const EventRequest *events, size_t n_events, bool is_watch, Demand **ret,
               int *ret_culprit, Error *error);
/* Adds `change` to the references of its groups, and notes the units where one appears or disappears. */
void demand_refer(const Demand *demand, int change, UnitMask *changed);
/* Also frees the groups that nobody refers to. */
void demand_free(Sampler *sampler, Demand *demand);
int demand_find_group(const Demand *demand, const Group *group);
/* Has the kernel check the events that perf would count and that are not being counted yet. */
int demand_try_perf(Sampler *sampler, const Demand *demand, bool is_watch, int *ret_culprit, Error *error);

/* replan.c */
typedef struct Plans {
        Plan *of[UNITS_MAX];
} Plans;

/* Of a unit that has never had events. */
extern Plan empty_plan;

void plans_done(Plans *plans);
/* Builds the plans that these units now need, and changes nothing. */
int plans_prepare(Sampler *sampler, const UnitMask *units, Plans *plans, const Group **ret_culprit,
                  Error *error);
void plans_publish(Sampler *sampler, Plans *plans);
/* Puts the replacement, or with NULL the empty plan, in the place of the unit's. */
void plan_retire(UnitState *state, Plan *replacement);
void plans_free_retired(UnitState *state, bool all);

/* configure.c */
/* Plans for the events that the ledger holds, so that their totals last until a configuration is known. */
int sampler_inherit_events(Sampler *sampler, Error *error);
void sampler_review_routes(Sampler *sampler);

/* watch.c */
void watch_end(Sampler *sampler, uint32_t watch, UnitMask *changed);
void watches_schedule(Sampler *sampler);

/* sampler.c */
/* Has every owner look at its domains again. */
void sampler_stir(Sampler *sampler);
void sampler_demand_round(Sampler *sampler);
