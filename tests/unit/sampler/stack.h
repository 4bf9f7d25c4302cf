#pragma once

/* A sampler on a simulated machine whose clock the test moves. */

#include "sampler/sampler.h"
#include "sim/control.h"

typedef struct Stack {
        Host *host;
        Machine *machine;
        Ledger *ledger;
        Sampler *sampler;
} Stack;

/* `ledger_path` may be NULL. The identity is fixed, so that a saved ledger fits. */
static inline void stack_open(Stack *stack, const char *description, const char *ledger_path) {
        *stack = (Stack){ 0 };
        if (sim_open(description, NULL, &stack->host, NULL) < 0 ||
            machine_discover(stack->host, &stack->machine, NULL) < 0 ||
            ledger_open(ledger_path, "test", &stack->ledger, NULL) < 0 ||
            sampler_new(stack->host, stack->machine, stack->ledger, NULL, &stack->sampler, &(Error){ 0 }) <
                    0)
                abort();
}

/* Two events on the first unit. */
static inline void stack_configure(Stack *stack) {
        const EventRequest events[] = { { .code.config.words = { 0x0104 } },
                                        { .code.config.words = { 0xff04 }, .group = 1 } };
        int culprit;

        sampler_configure(stack->sampler, &(Policy){ .interval_ns = NSEC_PER_SEC }, events,
                          ELEMENTSOF(events), &culprit, &(Error){ 0 });
}

static inline void stack_run(Stack *stack, uint64_t ns) {
        sim_advance(stack->host, ns);
        sampler_step(stack->sampler);
}

static inline void stack_close(Stack *stack) {
        sampler_free(stack->sampler);
        ledger_free(stack->ledger);
        machine_free(stack->machine);
        host_free(stack->host);
}
