#pragma once

/* A domain is one set of counters. The main thread decides who steps it; whoever holds its lock does all the
 * rest. Nobody ever waits for that lock, so a thread that is stuck inside holds up only this domain. */

#include "base/hazard.h"
#include "sampler/direct.h"
#include "sampler/perf.h"

/* The CPU through which a thread reaches domains. */
typedef struct Reader {
        int cpu;     /* -1 for none */
        bool pinned; /* the thread runs there */
        Port msr;    /* opened on first use */
} Reader;

/* Why a domain is not counted, as the main thread sees it. */
typedef struct Obstacle {
        DomainState state;
        Error reason;
} Obstacle;

/* What is due on one unit. */
typedef struct Orders {
        uint64_t version; /* changes with the schedule, the owners or a pause */
        uint64_t epoch_ns;
        uint64_t round_ns;          /* the latest round that concerns this unit */
        uint64_t urgent_round_ns;   /* the latest that must be published at once */
        uint64_t interval_round_ns; /* the latest that ended an Interval */
        uint64_t next_round_ns;
        uint64_t batch_ns; /* one read-back may cover the rounds in each such span */
        bool paused;
        const Obstacle *obstacle; /* or NULL */
} Orders;

typedef struct Domain {
        Host *host;
        const Unit *unit;
        uint32_t unit_index;
        SharedPointer *published_plan;

        /* The main thread's. */
        uint32_t index; /* in the table of all domains */
        Site site;
        bool located;  /* a CPU has led here, so the site is complete */
        bool replaced; /* a stand-in whose die has turned up */
        bool port_is_open;
        CpuSet members;
        int elected; /* a CPU, or -1 */
        DomainState logged_state;
        int last_resort; /* through which to free its counters when it is not counted, or -1 */
        Obstacle obstacle;

        /* From the main thread to the owner. */

        _Atomic uint32_t perf_type, perf_second_type;
        _Atomic bool has_perf_target;

        /* From the owner to the main thread. */
        _Atomic uint32_t state;

        /* The lock holder's. */
        atomic_flag lock;
        SharedPointer plan;
        uint64_t plan_version, orders_version;
        int cpu;             /* through which it was last read */
        unsigned lost_steps; /* in a row, because that CPU had gone */
        bool has_stepped;
        bool write_refused; /* the kernel has just forbidden a write */
        bool unarranged;    /* the counters may not match the plan */
        uint64_t round_ns, published_round_ns, interval_round_ns;
        uint64_t turn_end_ns, retry_ns, poll_ns;
        size_t cursor, next_cursor;
        Assignment assignment;
        Direct direct;
        Books books;
        Perf perf;
} Domain;

/* Takes up the totals that the record holds; the first step takes up its running counters. */
Domain *domain_new(LedgerDomain *record);
void domain_free(Domain *domain);

/* With the lock held: samples, reprograms and publishes, as far as any of that is due. -ENXIO if the
 * reader's CPU has gone, in which case another can take over with nothing lost. */
int domain_step(Domain *domain, Reader *reader, const Orders *orders, uint64_t now_ns);
static inline bool is_trouble(DomainState state) {
        return state == DOMAIN_BUSY || state == DOMAIN_UNAVAILABLE;
}

/* When it needs its next step, apart from rounds. */
uint64_t domain_deadline(const Domain *domain);

/* The first multiple of the period, counted from the epoch, that is after `time_ns`. */
static inline uint64_t next_tick(uint64_t epoch_ns, uint64_t period_ns, uint64_t time_ns) {
        return time_ns < epoch_ns ? epoch_ns : time_ns - (time_ns - epoch_ns) % period_ns + period_ns;
}

/* More events than this mean a reset or a foreign write. The margin covers a top rate that was guessed too
 * low, and an interval that was longer than its two timestamps say. */
static inline double most_events(uint64_t top_rate, uint64_t elapsed_ns) {
        return 2 * (double) top_rate * (double) (elapsed_ns + 10 * NSEC_PER_MSEC) / (double) NSEC_PER_SEC;
}
