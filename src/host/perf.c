#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "host/linux.h"

int linux_perf_open(Host *host, uint32_t type, const EventConfig *config, int cpu, int leader) {
        /* Uncore drivers refuse a sample period and every exclude_* bit. */
        struct perf_event_attr attr = {
                .size = sizeof(attr),
                .type = type,
                .config = config->words[0],
                .config1 = config->words[1],
                .config2 = config->words[2],
                .read_format =
                        PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
                .disabled = leader < 0,
        };

        int fd = (int) syscall(SYS_perf_event_open, &attr, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
        return fd < 0 ? errno_code() : fd;
}

int linux_perf_enable(Host *host, int leader) {
        return ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) < 0 ? errno_code() : 0;
}

int linux_perf_read(Host *host, int leader, uint64_t *words, size_t n_words) {
        ssize_t n = read(leader, words, n_words * sizeof(*words));

        return n < 0 ? errno_code() : (int) ((size_t) n / sizeof(*words));
}

void linux_perf_close(Host *host, int handle) {
        closep(&handle);
}
