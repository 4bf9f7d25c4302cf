/* Requests as a server that has been taken over might send them. Whatever they are, no write may fault or
 * hit a register that is not ours, and no counter may stay enabled at the end. */

#include <string.h>

#include "../unit/sampler/stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t take(const uint8_t **data, size_t *size, void *to, size_t wanted) {
        size_t taken = MIN(wanted, *size);

        memcpy(to, *data, taken);
        *data += taken;
        *size -= taken;
        return taken;
}

static int count_enabled(Host *host) {
        int count = 0;
        SimBank bank;

        for (size_t index = 0; index < sim_bank_count(host); index++) {
                sim_inspect(host, index, &bank);
                count += __builtin_popcount(bank.enabled);
        }
        return count;
}

/* The first byte picks the machine. Each request has a byte of time before it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        static const char *const machines[] = {
                "genoa,sockets=1,caches=1,cores=2,channels=1,clock=manual",
                "milan,sockets=1,caches=1,cores=2,clock=manual",
                "milan,sockets=1,caches=1,cores=2,clock=manual,lockdown=on",
                "skylake,sockets=1,cores=2,clock=manual",
                "pl310,clock=manual",
                "torrent,clock=manual",
        };
        static LinkRequest request;
        LinkMessage reply;
        uint8_t byte = 0;
        Stack stack;

        take(&data, &size, &byte, 1);
        stack_open(&stack, machines[byte % ELEMENTSOF(machines)], NULL);
        int always_on = count_enabled(stack.host);
        stack_configure(&stack);

        while (take(&data, &size, &byte, 1) > 0) {
                size_t length = take(&data, &size, &request, LINK_REQUEST_SIZE(0));

                length += take(&data, &size, request.events,
                               MIN(request.n_events, LINK_EVENTS_MAX) * sizeof(EventRequest));
                stack_run(&stack, byte * NSEC_PER_MSEC);
                sampler_request(stack.sampler, &request, length, &reply);
        }

        stack_run(&stack, NSEC_PER_SEC);
        sampler_free(TAKE_PTR(stack.sampler));
        if (count_enabled(stack.host) != always_on || sim_trespasses(stack.host) > 0 ||
            sim_rejected_writes(stack.host) > 0)
                abort();
        stack_close(&stack);
        return 0;
}
