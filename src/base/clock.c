#include "base/clock.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

uint64_t clock_ns(clockid_t id) {
        struct timespec now = { 0 };

        clock_gettime(id, &now);
        return (uint64_t) now.tv_sec * NSEC_PER_SEC + (uint64_t) now.tv_nsec;
}

uint64_t machine_clock_now(const MachineClock *clock) {
        return clock->origin_ns + (clock_ns(CLOCK_MONOTONIC) - clock->origin_ns) * clock->speed;
}

uint64_t machine_clock_to_monotonic(const MachineClock *clock, uint64_t machine_ns) {
        if (machine_ns <= clock->origin_ns)
                return machine_ns;
        return clock->origin_ns + (machine_ns - clock->origin_ns - 1) / clock->speed + 1;
}

static uint64_t time_unit_ns(const char *name, size_t length) {
        static const struct {
                const char *names[5];
                uint64_t ns;
        } units[] = {
                { { "us", "usec" }, NSEC_PER_USEC },
                { { "ms", "msec" }, NSEC_PER_MSEC },
                { { "s", "sec", "second", "seconds" }, NSEC_PER_SEC },
                { { "m", "min", "minute", "minutes" }, 60 * NSEC_PER_SEC },
                { { "h", "hr", "hour", "hours" }, 3600 * NSEC_PER_SEC },
                { { "d", "day", "days" }, 86400 * NSEC_PER_SEC },
        };

        for (size_t i = 0; i < ELEMENTSOF(units); i++)
                for (const char *const *known = units[i].names; *known; known++)
                        if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                                return units[i].ns;
        return 0;
}

int parse_duration(const char *text, uint64_t *ret_ns) {
        double sum = 0;

        if (strcmp(text, "0") == 0) {
                *ret_ns = 0;
                return 0;
        }

        do {
                char *end;
                double number = strtod(text, &end);
                size_t length = 0;

                if (end == text || end != text + strspn(text, "0123456789."))
                        return -EINVAL;

                text = end + strspn(end, " \t");
                while (isalpha((unsigned char) text[length]))
                        length++;

                uint64_t unit = time_unit_ns(text, length);
                if (unit == 0)
                        return -EINVAL;

                sum += number * (double) unit;
                text += length + strspn(text + length, " \t");
        } while (*text);

        if (sum >= (double) (INT64_MAX / 2))
                return -ERANGE;

        *ret_ns = (uint64_t) (sum + 0.5);
        return 0;
}
