#pragma once

/* A plan says what one unit counts: its events by slot, which groups of them are always counted, and which
 * take turns. The main thread makes it, and it never changes once owners can see it. */

#include "ledger/ledger.h"
#include "sampler/slot-set.h"
#include "units/unit.h"

#define TURN_NS (100 * NSEC_PER_MSEC)
/* Events whose counters would need polling faster than this are refused. */
#define POLL_MIN_NS (10 * NSEC_PER_MSEC)

/* Who gets counters first. A group that spans units is pinned: it cannot take turns. */
typedef enum Tier {
        TIER_CONFIGURED_PINNED,
        TIER_METRICS,
        TIER_EVENTS,
        TIER_WATCH_PINNED,
        TIER_WATCH,
        _TIER_MAX,
} Tier;

/* Events of one unit that are counted together. All who ask for the same group share it. */
typedef struct Group {
        Tier tier;
        unsigned references;
        uint32_t unit;
        size_t n_members;
        EventConfig members[];
} Group;

typedef struct GroupList {
        Group **groups;
        size_t n_groups, capacity;
} GroupList;

typedef struct PlanEvent {
        uint32_t serial; /* 0 for a free slot, and for a new event until the plan is published */
        bool direct;     /* through registers, not perf */
        EventConfig config;
        Constraint constraint;
} PlanEvent;

typedef struct Plan {
        struct Plan *next_retired;
        uint64_t version;
        /* False if only the kernel knows the counters. Every group is then always open. */
        bool scheduled;
        unsigned perf_beside_direct;
        uint64_t poll_ns;
        SlotSet wanted, direct;
        SlotSet exact; /* the members of the first n_exact groups */
        SlotSet *groups;
        size_t n_groups, n_exact;
        unsigned n_slots;
        PlanEvent events[UNIT_EVENTS_MAX];
} Plan;

typedef struct PlanInput {
        const Unit *unit;
        const LedgerUnit *record; /* events that are already there keep their slots */
        const GroupList *groups;  /* those without references are left out */
        bool direct;              /* the unit is reached through its registers */
} PlanInput;

/* What the event needs when counted that way. Fails if it cannot be counted. */
int plan_event_init(PlanEvent *event, const Unit *unit, bool direct, const EventConfig *config,
                    Error *error);

/* -ENOSPC if the groups cannot all be counted; `ret_culprit` is then one that does not fit. */
int plan_build(const PlanInput *input, Plan **ret, const Group **ret_culprit, Error *error);
void plan_free(Plan *plan);
DEFINE_CLEANUP(Plan *, plan_free)
