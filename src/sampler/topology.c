/* Which domains there are: each CPU is asked once which ones it belongs to, and joins them. */

#include "base/log.h"
#include "sampler/internal.h"

int topology_read_cpus(Sampler *sampler) {
        Host *host = sampler->host;
        CpuSet listed = { 0 };
        uint64_t digest;

        int r = rounds_read_cpus(host, &sampler->online, &sampler->isolated, &digest);
        if (r < 0)
                return r;

        sampler->rounds.cpus_digest = digest;
        if (host_read_cpus(host, &listed, "/sys/devices/system/cpu/isolated") >= 0)
                cpu_set_or(&sampler->isolated, &listed);
        if (host_read_cpus(host, &listed, "/sys/devices/system/cpu/nohz_full") >= 0)
                cpu_set_or(&sampler->isolated, &listed);
        sampler->has_offline = host_read_cpus(host, &listed, "/sys/devices/system/cpu/present") < 0 ||
                               cpu_set_count(&listed) > cpu_set_count(&sampler->online);
        return host->ops->get_affinity(host, &sampler->allowed);
}

void topology_avoid_isolated(Sampler *sampler) {
        CpuSet quiet;

        memset(&sampler->home, 0xff, sizeof(sampler->home));
        quiet = sampler->home;
        cpu_set_subtract(&sampler->home, &sampler->isolated);

        /* The kernel does not tell which offline CPUs are allowed, and they must not be shut out for good.
         */
        cpu_set_subtract(&quiet, &sampler->online);
        cpu_set_or(&quiet, &sampler->allowed);
        unsigned n_cpus = cpu_set_count(&quiet);
        cpu_set_and(&quiet, &sampler->home);
        if (cpu_set_count(&quiet) < n_cpus)
                sampler->host->ops->set_affinity(sampler->host, &quiet);
}

static uint64_t site_key(uint32_t id, uint32_t part) {
        return (uint64_t) id << 32 | part;
}

static uint64_t domain_key(const Domain *domain) {
        return site_key(domain->books.record->id, domain->books.record->part);
}

/* Where the domain is in the unit's list, or belongs. */
static size_t find_position(const UnitState *state, uint64_t key) {
        size_t low = 0, high = state->n_domains;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (domain_key(state->domains[middle]) < key)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

static int attach_record(Sampler *sampler, UnitState *state, LedgerDomain *record, Domain **ret) {
        size_t position = find_position(state, site_key(record->id, record->part));

        int r = ledger_reserve_slots(sampler->ledger, record, state->reserved_slots);
        if (r < 0)
                return r;
        if (!ARRAY_RESERVE(state->domains, state->domains_capacity, state->n_domains + 1))
                return -ENOMEM;

        Domain *domain = domain_new(record);
        if (!domain)
                return -ENOMEM;

        domain->host = sampler->host;
        domain->unit = state->unit;
        domain->unit_index = state->index;
        domain->published_plan = &state->plan;
        domain->index = sampler->table.n_domains;

        memmove(state->domains + position + 1, state->domains + position,
                (state->n_domains++ - position) * sizeof(Domain *));
        state->domains[position] = domain;
        sampler->table.domains[domain->index] = domain;
        sampler->table.owners[domain->index] = sampler->caretaker;
        sampler->table.n_domains++;
        sampler->table.handovers++;
        *ret = domain;
        return 0;
}

/* Domains of an earlier run stay, with their totals, even while none of their CPUs is online. */
int topology_restore(Sampler *sampler) {
        for (uint32_t index = 0; index < sampler->ledger->header->n_domains; index++) {
                LedgerDomain *record = ledger_domain(sampler->ledger, index);
                UnitState *state = sampler->units[record->unit];
                Domain *domain;

                if (!state) {
                        record->listed = false;
                        continue;
                }

                int r = attach_record(sampler, state, record, &domain);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int find_or_add(Sampler *sampler, UnitState *state, const Site *site, Domain **ret) {
        uint64_t key = site_key(site->id, site->part);
        size_t position = find_position(state, key);

        if (position < state->n_domains && domain_key(state->domains[position]) == key) {
                *ret = state->domains[position];
                return 0;
        }

        int index = ledger_add_domain(sampler->ledger, state->index, site->id, site->part);
        return index < 0 ? index
                         : attach_record(sampler, state, ledger_domain(sampler->ledger, (uint32_t) index),
                                         ret);
}

static void label(Sampler *sampler, Domain *domain, const Site *site) {
        LedgerDomain *record = domain->books.record;

        ledger_layout_begin(sampler->ledger);
        record->package = site->package;
        record->node = site->node;
        record->counters = site->counters;
        ledger_layout_end(sampler->ledger);
}

static int join(Sampler *sampler, UnitState *state, const Site *site, int cpu) {
        Domain *domain;

        int r = find_or_add(sampler, state, site, &domain);
        if (r < 0)
                return r;

        if (!domain->located) {
                domain->site = *site;
                domain->located = true;
                domain->books.record->has_had_cpus = true;
                label(sampler, domain, site);
        }
        cpu_set_add(&domain->members, cpu);
        return 0;
}

static int add_stand_ins(Sampler *sampler, UnitState *state) {
        for (const Site *site = state->unit->missing; site < state->unit->missing + state->unit->n_missing;
             site++) {
                Domain *domain;

                int r = find_or_add(sampler, state, site, &domain);
                if (r < 0)
                        return r;
                if (!domain->located)
                        label(sampler, domain, site);
        }
        return 0;
}

/* Once a die has turned up, what was only guessed to be on it is not. A domain that has had CPUs is no
 * guess. */
static void replace_stand_ins(const UnitState *state) {
        for (size_t i = 0; i < state->n_domains; i++) {
                Domain *guess = state->domains[i];
                const LedgerDomain *record = guess->books.record;

                guess->replaced = false;
                for (size_t j = 0; j < state->n_domains && !record->has_had_cpus && !guess->replaced; j++)
                        guess->replaced =
                                state->domains[j]->located && state->domains[j]->site.node == record->node;
        }
}

/* Nobody knows what such a CPU stands for, so no sum over this unit is whole while there is one. */
static void note_unlocated(Sampler *sampler, UnitState *state, int cpu, int code) {
        if (state->record->unlocated == (uint32_t) (cpu + 1))
                return;

        if (cpu >= 0)
                log_warning("Cannot find the %s domains of CPU %d: %s. Sums lack them.",
                            state->unit->info.name, cpu, strerror(-code));
        ledger_layout_begin(sampler->ledger);
        state->record->unlocated = (uint32_t) (cpu + 1);
        ledger_layout_end(sampler->ledger);
}

int topology_locate(Sampler *sampler, UnitState *state) {
        CpuSet unasked = sampler->online;
        Site sites[CPU_SITES_MAX];
        int result = state->unit->n_missing > 0 ? add_stand_ins(sampler, state) : 0;
        int culprit = result < 0 ? 0 : -1;

        cpu_set_subtract(&unasked, &state->scanned);
        CPU_SET_FOREACH(cpu, &unasked) {
                int n_sites = state->unit->ops->locate(state->unit, sampler->host, cpu, sites), r = n_sites;

                for (int i = 0; i < n_sites && r >= 0; i++)
                        r = join(sampler, state, &sites[i], cpu);
                if (r >= 0)
                        cpu_set_add(&state->scanned, cpu);
                else if (culprit < 0) {
                        culprit = cpu;
                        result = r;
                }
        }

        note_unlocated(sampler, state, culprit, result);

        replace_stand_ins(state);
        return result;
}

bool unit_has_claims(const UnitState *state) {
        for (size_t i = 0; i < state->n_domains; i++)
                if (claims_any(state->domains[i]->books.record->claims))
                        return true;
        return false;
}
