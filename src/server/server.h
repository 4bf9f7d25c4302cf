#pragma once

#include <systemd/sd-event.h>

#include "ledger/ledger.h"
#include "server/setup.h"

typedef struct Server {
        sd_event *event;
        Ledger *ledger;
        Setup *setup; /* replaced on reload: take a reference to keep pointers into it */
        struct Prometheus *prometheus;
} Server;

static inline uint64_t server_now(const Server *server) {
        return machine_clock_now(&server->ledger->header->clock);
}
