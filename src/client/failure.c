/* What went wrong, and what to do about it. */

#include "client/failure.h"

#include <uncore.h>

#include "base/text.h"

Error *thread_error(void) {
        static __thread Error error;

        return &error;
}

const char *uncore_error(void) {
        return thread_error()->text;
}

int fail_not_in_group(void) {
        return fail(-EACCES,
                    "Permission denied: only root and the group uncored may read the counters. Join it "
                    "with 'sudo usermod -aG uncored $USER', then log in again.");
}

int fail_to_connect(const char *path, int code) {
        if (code == -EACCES)
                return fail_not_in_group();
        if (code == -EAGAIN)
                return fail(-ETIMEDOUT,
                            "uncored takes no connections on %s. See 'systemctl status uncored'.", path);
        if (code != -ENOENT && code != -ECONNREFUSED)
                return fail(code, "Cannot connect to %s: %s.", path, strerror(-code));

        return fail(
                -ECONNREFUSED,
                "uncored is not running: nothing listens on %s. Start it with 'sudo systemctl start uncored'%s.",
                path, streq(path, UNCORE_DEFAULT_SOCKET) ? "" : ", or check the socket's path");
}

int fail_as_told(const char *name, const char *detail) {
        static const struct {
                const char *name;
                int code;
                const char *preface;
        } known[] = {
                { "io.uncored.InvalidEvent", -EINVAL, "" },
                { "io.uncored.InvalidCall", -EINVAL, "" },
                { "io.uncored.NotCounted", -ENODATA, "" },
                { "io.uncored.Conflict", -EBUSY, "" },
                { "io.uncored.LimitExceeded", -EDQUOT, "" },
                { "io.uncored.Unavailable", -EIO, "" },
                { "org.varlink.service.PermissionDenied", -EPERM,
                  "This needs root: try it with sudo. The group uncored may read and watch events by name, at "
                  "most every 10 ms." },
                { "org.varlink.service.InvalidParameter", -EINVAL,
                  "uncored does not accept this value of " },
                { "org.varlink.service.MethodNotFound", -EOPNOTSUPP, "This version of uncored lacks " },
        };

        for (size_t i = 0; i < ELEMENTSOF(known); i++)
                if (streq(known[i].name, name))
                        return fail(known[i].code, "%s%s", known[i].preface, detail ?: "");
        return fail(-EIO, "uncored answered %s %s", name, detail ?: "");
}
