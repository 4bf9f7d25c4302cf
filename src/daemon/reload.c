#include "daemon/reload.h"

#include <string.h>

#include "daemon/lock.h"

#define PATIENCE_SECONDS 60

int reload_daemon(const char *runtime_directory, Error *error) {
        pid_t pid = lock_find_daemon(runtime_directory);
        siginfo_t answer;
        sigset_t signals;

        if (pid < 0)
                return error_set(error, pid, "Cannot find a daemon in %s: %s", runtime_directory,
                                 pid == -ESRCH ? "none is running" : strerror(-pid));

        sigemptyset(&signals);
        sigaddset(&signals, RELOAD_ANSWER);
        sigprocmask(SIG_BLOCK, &signals, NULL);
        if (sigqueue(pid, SIGHUP, (union sigval){ 0 }) < 0 ||
            sigtimedwait(&signals, &answer, &(struct timespec){ .tv_sec = PATIENCE_SECONDS }) < 0) {
                int r = errno_code();

                return error_set(error, r, "Cannot reload the daemon (pid %d): %s", pid,
                                 r == -EAGAIN ? "it does not answer" : strerror(-r));
        }
        if (answer.si_value.sival_int != 0)
                return error_set(error, -EINVAL,
                                 "The daemon keeps its old configuration. Its log says why.");
        return 0;
}
