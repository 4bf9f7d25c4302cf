#pragma once

/* Puts events on counters. This is bipartite matching, so it finds an assignment whenever there is one.
 * It allocates nothing, since owners run it at every turn. */

#include "sampler/plan.h"

#define ALL_COUNTERS UINT32_MAX

/* Starts zeroed. */
typedef struct Assignment {
        SlotSet placed;
        uint32_t used; /* mask of counters */
        uint8_t slot_of[UNIT_COUNTERS_MAX];
        uint64_t shared_mask, shared_value;
} Assignment;

/* Adds all of the group, moving other events if need be, or changes nothing. Events that are counted
 * directly may use only the `available` counters. */
bool assignment_add(Assignment *assignment, const Plan *plan, SlotSet group, uint32_t available);

typedef struct Turn {
        Assignment assignment; /* `placed` counts in this turn */
        SlotSet live;          /* counts in this turn or a later one */
        size_t next_cursor;
} Turn;

/* The exact groups, then as many others as fit, starting at `cursor`. Events stay on the counters that they
 * have in `previous` where they can. */
void turn_choose(const Plan *plan, uint32_t available, size_t cursor, const Assignment *previous, Turn *ret);
