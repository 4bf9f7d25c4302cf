/* A configuration file. */

#include "daemon/config.h"

#include <assert.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = memfd_create("config", MFD_CLOEXEC);
        _cleanup_(config_done) Config config = { 0 };
        Error error = { 0 };
        char path[64];

        if (fd < 0 || write(fd, data, size) != (ssize_t) size)
                abort();

        TEXT_SET(path, "/proc/self/fd/%d", fd);
        if (config_load(path, true, &config, &error) < 0)
                assert(startswith(error.text, path));
        else
                assert(config.policy.interval_ns >= NSEC_PER_MSEC &&
                       config.policy.interval_ns <= 3600 * NSEC_PER_SEC);
        return 0;
}
