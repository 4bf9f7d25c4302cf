#pragma once

/* Counting through a unit's own registers. */

#include "sampler/books.h"
#include "sampler/claims.h"
#include "sampler/solver.h"

typedef struct Domain Domain;
typedef struct Reader Reader;

/* How long a counter that another user had must stay free before we take it. */
#define HOLD_OFF_NS (5 * NSEC_PER_SEC)
#define NO_DISCARD _DISCARD_MAX

typedef struct Counter {
        unsigned slot;
        uint32_t serial;
        Setting setting;
        uint64_t raw, time_ns; /* the baseline */
        uint64_t avoid_until_ns;
        Control taken; /* the register in which the other user was seen */
} Counter;

typedef struct Direct {
        Port port; /* unless the unit's registers are MSRs */
        /* Masks of counters. */
        uint32_t running; /* programmed, with a baseline */
        uint32_t avoided;
        uint32_t rdpmc_tried;
        bool rdpmc_proven; /* it has agreed with the MSR device on a count that was not 0 */
        uint64_t rdpmc_refused_until_ns;
        uint64_t quickest_read_ns;
        bool needs_reset;
        DomainAccess access;
        Counter counters[UNIT_COUNTERS_MAX];
} Direct;

/* The result of a sample. */
typedef struct Verdict {
        uint64_t time_ns;
        Discard discard; /* or NO_DISCARD */
} Verdict;

/* Fails if the reader's MSR device cannot be opened. */
int direct_claims(Domain *domain, Reader *reader, Claims *ret);

/* Credits each running counter. The controls are read back if `*verify` is set, or else if the counts call
 * for it, and then it is set. */
int direct_sample(Domain *domain, Reader *reader, bool *verify, Verdict *verdict);
/* A first reading of these counters. */
int direct_read_baselines(Domain *domain, Reader *reader, uint32_t counters);

/* The counters that no other user has had lately. */
uint32_t direct_available(Domain *domain, Reader *reader, uint64_t now_ns);
void direct_avoid(Direct *direct, unsigned counter, const Control *taken, uint64_t now_ns);
/* Makes the registers match the assignment's direct events, and frees all others. -EBUSY if it met another
 * user, whose counters are then avoided. */
int direct_program(Domain *domain, Reader *reader, const Plan *plan, const Assignment *assignment);

static inline uint64_t counter_mask(const Counter *counter) {
        return BITS(counter->setting.width - 1, 0);
}

static inline bool counter_uses(const Counter *counter, uint32_t reg) {
        for (unsigned i = 0; i < counter->setting.n_controls; i++)
                if (counter->setting.controls[i].reg == reg)
                        return true;
        return false;
}
