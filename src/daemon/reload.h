#pragma once

#include <signal.h>

#include "base/error.h"

/* A SIGHUP that was queued, not just sent, is answered with this signal, whose value is 0 or an errno value.
 */
#define RELOAD_ANSWER SIGUSR1

/* Asks the daemon of this runtime directory to reload, and waits for its answer. */
int reload_daemon(const char *runtime_directory, Error *error);
