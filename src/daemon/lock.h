#pragma once

/* One daemon per runtime directory, and one per machine. The locks last until the process ends. */

#include <sys/types.h>

#include "base/error.h"
#include "daemon/options.h"

/* Makes the runtime directory too. -EBUSY names the daemon that is in the way. */
int lock_everything(const Options *options, Error *error);
/* The daemon that uses this runtime directory; -ESRCH if there is none. */
pid_t lock_find_daemon(const char *runtime_directory);
