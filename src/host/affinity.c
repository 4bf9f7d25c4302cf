#include <sched.h>

#include "host/linux.h"

typedef cpu_set_t KernelCpuSet[CPUS_MAX / CPU_SETSIZE];

int linux_get_affinity(Host *host, CpuSet *ret) {
        KernelCpuSet allowed;

        if (sched_getaffinity(0, sizeof(allowed), allowed) < 0)
                return errno_code();

        *ret = (CpuSet){ 0 };
        for (int cpu = 0, left = CPU_COUNT_S(sizeof(allowed), allowed); left > 0; cpu++)
                if (CPU_ISSET_S((size_t) cpu, sizeof(allowed), allowed)) {
                        cpu_set_add(ret, cpu);
                        left--;
                }
        return 0;
}

int linux_set_affinity(Host *host, const CpuSet *cpus) {
        KernelCpuSet wanted = { 0 };

        CPU_SET_FOREACH(cpu, cpus)
                CPU_SET_S((size_t) cpu, sizeof(wanted), wanted);
        return sched_setaffinity(0, sizeof(wanted), wanted) < 0 ? errno_code() : 0;
}

int linux_current_cpu(Host *host) {
        int cpu = sched_getcpu();

        return cpu < 0 ? errno_code() : cpu;
}
