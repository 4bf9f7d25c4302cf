#include <fcntl.h>

#include "host/linux.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

/* Without the device we can still name the machine, say what is wrong with it, and count through perf. */
static int read_without_device(Host *host, int open_error, int cpu, uint32_t leaf, uint32_t subleaf,
                               CpuidLeaf *ret) {
        CpuSet before, pinned = { 0 };
        CpuidLeaf found;

        /* Another root is another machine; and a device that is late after hotplug is worth waiting for. */
        if (linux_host(host)->root[0] || linux_host(host)->has_cpuid_device)
                return open_error;

        int r = linux_get_affinity(host, &before);
        if (r < 0)
                return r;

        cpu_set_add(&pinned, cpu);
        if (linux_set_affinity(host, &pinned) < 0)
                return -EPERM;

        __cpuid_count(leaf, subleaf, found.eax, found.ebx, found.ecx, found.edx);
        bool stayed = linux_current_cpu(host) == cpu;

        r = linux_set_affinity(host, &before);
        if (r < 0)
                return r;
        if (!stayed)
                return -ENXIO;

        *ret = found;
        return 0;
}
#else
static int read_without_device(Host *host, int open_error, int cpu, uint32_t leaf, uint32_t subleaf,
                               CpuidLeaf *ret) {
        return -EOPNOTSUPP;
}
#endif

int linux_cpuid(Host *host, int cpu, uint32_t leaf, uint32_t subleaf, CpuidLeaf *ret) {
        LinuxHost *self = linux_host(host);
        CpuidLeaf found = { 0 };

        if (self->cpuid_fd < 0 || self->cpuid_cpu != cpu) {
                int fd = linux_open(host, O_RDONLY, "/dev/cpu/%d/cpuid", cpu);
                if (fd < 0)
                        return read_without_device(host, fd, cpu, leaf, subleaf, ret);

                closep(&self->cpuid_fd);
                self->cpuid_fd = fd;
                self->cpuid_cpu = cpu;
                self->has_cpuid_device = true;
        }

        off_t offset = (off_t) ((uint64_t) subleaf << 32 | leaf);
        ssize_t n = TEMP_FAILURE_RETRY(pread(self->cpuid_fd, &found, sizeof(found), offset));
        if (n < 0)
                return errno_code();

        *ret = n == sizeof(found) ? found : (CpuidLeaf){ 0 };
        return 0;
}
