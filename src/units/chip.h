#pragma once

#include "units/discovery.h"

/* For a unit with one domain, which every CPU belongs to and whose PMU has the unit's name. Its data starts
 * with that domain's Site. */
static inline int chip_locate(const Unit *unit, Host *host, int cpu, Site ret[static CPU_SITES_MAX]) {
        ret[0] = *(const Site *) unit->data;
        return 1;
}

static inline int chip_perf_target(const Unit *unit, Host *host, const Site *site, const CpuSet *cpus,
                                   PerfTarget *ret, Error *error) {
        return pmu_target(host, unit->info.name, cpus, ret, error);
}
