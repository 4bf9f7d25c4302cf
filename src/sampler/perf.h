#pragma once

/* Counting through the kernel's driver. Events that start together form one perf group, a "batch", which a
 * single system call reads. */

#include "sampler/books.h"

typedef struct Domain Domain;
typedef struct Verdict Verdict;

typedef struct PerfEvent {
        int handle;
        uint32_t serial;
        uint64_t count;
        /* Of a batch's leader, which is its lowest slot. */
        SlotSet members;
        uint64_t enabled_ns, running_ns;
        uint64_t time_ns;      /* just after the last read */
        uint64_t shortfall_ns; /* of the kernel's time against ours, too small to tell from drift */
        uint64_t wrap_ns, top_rate;
} PerfEvent;

/* Starts zeroed. */
typedef struct Perf {
        SlotSet open, leaders;
        SlotSet starved; /* the kernel gave them no counter in the last sample */
        PerfEvent events[UNIT_EVENTS_MAX];
} Perf;

/* Opens one event with either of the target's types. */
int perf_open_event(Host *host, const PerfTarget *target, const EventConfig *config, int leader);

const char *perf_explain(int code);

/* Credits each batch, and closes those that have to be opened anew. */
void perf_sample(Domain *domain, Verdict *verdict);
/* Closes every batch with a member that is not `wanted` in this plan, which may be NULL if none is. */
void perf_close_others(Domain *domain, const Plan *plan, SlotSet wanted);
/* Opens what is missing, as far as it can, and returns the first failure. */
int perf_open_missing(Domain *domain, int cpu, const Plan *plan, SlotSet wanted);
