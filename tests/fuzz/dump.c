/* A CPUID dump, through the parser and on into the machine that it describes. */

#include <stdio.h>
#include <sys/mman.h>

#include "base/text.h"
#include "sim/control.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_place(const SimPlace *place, void *data) {
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = memfd_create("dump", MFD_CLOEXEC);
        _cleanup_(host_freep) Host *host = NULL;
        Error error = { 0 };
        char path[64];

        if (fd < 0 || write(fd, data, size) != (ssize_t) size)
                abort();

        TEXT_SET(path, "/proc/self/fd/%d", fd);
        if (sim_open(path, NULL, &host, &error) < 0) {
                if (!error.text[0])
                        abort();
                return 0;
        }

        sim_truth(host, host_now(host), ignore_place, NULL);
        for (size_t bank = 0; bank < sim_bank_count(host); bank++)
                sim_event_truth(host, bank, size, host_now(host));
        sim_suspend(host, NSEC_PER_SEC);
        return 0;
}
