/* A ledger that a killed sampler left, damaged where the input says. A successor must set it aside or carry
 * on with it, and write no register that is not a counter's. */

#include <stdio.h>
#include <string.h>

#include "../unit/sampler/stack.h"
#include "ledger/format.h"
#include "ledger/snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each four bytes are a region, two bytes of offset in it, and the bits to flip. */
static void damage(Ledger *ledger, const uint8_t *data, size_t size) {
        const struct {
                void *start;
                size_t size;
        } regions[] = {
                { ledger->header, offsetof(LedgerHeader, notices) },
                { ledger->units, offsetof(LedgerUnit, events[3]) },
                { ledger_domain(ledger, 0), offsetof(LedgerDomain, tallies[1]) },
                { ledger_domain(ledger, 0), offsetof(LedgerDomain, cpus) },
                { ledger_domain(ledger, 0)->claims, 3 * sizeof(LedgerClaim) },
                { ledger_domain(ledger, 1), offsetof(LedgerDomain, tallies[1]) },
        };

        for (; size >= 4; data += 4, size -= 4) {
                size_t region = data[0] % ELEMENTSOF(regions);

                ((uint8_t *) regions[region]
                         .start)[(size_t) (data[1] << 8 | data[2]) % regions[region].size] ^= data[3];
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_(snapshot_done) Snapshot snapshot = { 0 };
        char path[64], aside[80];
        Stack stack;

        snprintf(path, sizeof(path), "/dev/shm/uncored-fuzz-%d", getpid());
        snprintf(aside, sizeof(aside), "%s.old", path);
        stack_open(&stack, "milan,sockets=1,caches=1,cores=2,clock=manual", path);
        stack_configure(&stack);
        stack_run(&stack, NSEC_PER_SEC);
        stack_run(&stack, NSEC_PER_SEC);
        sampler_abandon(TAKE_PTR(stack.sampler));
        damage(stack.ledger, data, size);
        ledger_free(stack.ledger);

        if (ledger_open(path, "test", &stack.ledger, NULL) < 0 ||
            sampler_new(stack.host, stack.machine, stack.ledger, NULL, &stack.sampler, &(Error){ 0 }) < 0)
                abort();
        unlink(path);
        unlink(aside);
        stack_configure(&stack);
        stack_run(&stack, NSEC_PER_SEC);
        if (snapshot_take(&snapshot, stack.ledger, SNAPSHOT_NEWEST, 0, SNAPSHOT_WINDOW) < 0 ||
            sim_trespasses(stack.host) > 0)
                abort();
        stack_close(&stack);
        return 0;
}
