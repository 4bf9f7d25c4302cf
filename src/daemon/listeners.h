#pragma once

/* The sockets on which the server listens. The daemon opens them and never accepts from them, so they
 * outlast a server that crashes. */

#include <sys/types.h>

#include "base/error.h"
#include "daemon/options.h"

typedef struct Listeners {
        int varlink, metrics;
        char *path; /* to remove at the end; NULL if systemd made the socket */
} Listeners;

/* Takes the sockets that systemd has passed. It comes before anything else opens a descriptor. */
void listeners_inherit(Listeners *listeners);
int listeners_open(Listeners *listeners, const Options *options, gid_t group, Error *error);
void listeners_done(Listeners *listeners);
