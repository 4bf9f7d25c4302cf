#include "base/text.h"
#include "units/discovery.h"

static void explain_no_cpuid(Notice *notice, int error) {
        if (error == -EOPNOTSUPP)
                notice_set(notice, 0, "Name events of any perf PMU in Events=; uncorectl list shows them",
                           "This machine has none of the counter blocks that uncored has metrics for");
        else
                notice_set(notice, 0,
                           error == -EACCES || error == -EPERM
                                   ? "Run uncored as root: systemctl start uncored"
                                   : "Run: modprobe cpuid; then restart uncored",
                           "Cannot identify the CPU, because /dev/cpu/N/cpuid cannot be read: %s",
                           strerror(-error));
}

void explain_no_units(Discovery *discovery) {
        const Processor *processor = &discovery->processor;
        Notice *notice = discovery_notice(discovery);

        if (processor->cpuid_error < 0)
                explain_no_cpuid(notice, processor->cpuid_error);
        else if (processor->hypervisor)
                notice_set(notice, 0, "Run uncored on the host, or on a bare-metal instance",
                           "This is a virtual machine, and its hypervisor offers no uncore counters");
        else if (processor_is_amd(processor) && processor->family >= 0x15 && !processor->topoext)
                notice_set(
                        notice, 0, "Update the firmware, or enable topology extensions in its settings",
                        "The CPU's topology extensions (topoext) are off, so its counters cannot be told apart");
        else
                notice_set(
                        notice, 0,
                        "Name events of any perf PMU in Events=; to have this CPU added, report it with the output of uncorectl dump",
                        "No uncore counters are known for this CPU (%s, family 0x%x, model 0x%x)",
                        discovery->machine->cpu.vendor, processor->family, processor->model);
}
