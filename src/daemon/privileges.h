#pragma once

/* Who the server runs as, and what the sampler keeps of root's powers. */

#include <sys/capability.h>

#include "sampler/sampler.h"

typedef struct Privileges {
        bool switches_user;
        uid_t server_uid;
        gid_t server_gid;
        gid_t client_gid; /* the uncored group, or -1 */
        uint64_t dropped; /* mask of capabilities */
        /* Made beforehand, since a child of a threaded process must not allocate. */
        cap_t for_switching, none;
} Privileges;

int privileges_init(Privileges *privileges, Error *error);
void privileges_done(Privileges *privileges);

/* The mask of capabilities that counting this machine can take. */
uint64_t privileges_needed(Host *host, const Machine *machine, AccessPolicy access, bool uses_perf);
/* Drops all others for good. Capabilities belong to a thread, so there must be only one. */
int privileges_drop(Privileges *privileges, uint64_t needed, Error *error);

/* In the server's process, between fork and exec. */
int privileges_become_server(const Privileges *privileges);
