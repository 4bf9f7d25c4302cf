/* Which domains there are: each CPU is asked once which ones it belongs to, and joins them. */

#include "sampler/internal.h"

int topology_read_cpus(Sampler *sampler) {
        Host *host = sampler->host;
        CpuSet isolated = { 0 }, tickless = { 0 };

        int r = host_read_cpus(host, &sampler->online, ONLINE_CPUS_PATH);
        if (r < 0)
                return r;

        host_read_cpus(host, &isolated, "/sys/devices/system/cpu/isolated");
        host_read_cpus(host, &tickless, "/sys/devices/system/cpu/nohz_full");
        cpu_set_or(&isolated, &tickless);
        sampler->isolated = isolated;
        sampler->rounds.online_digest = rounds_digest(&sampler->online);
        return host->ops->get_affinity(host, &sampler->allowed);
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
        domain->owner = sampler->caretaker;

        memmove(state->domains + position + 1, state->domains + position,
                (state->n_domains++ - position) * sizeof(Domain *));
        state->domains[position] = domain;
        sampler->table.domains[sampler->table.n_domains] = domain;
        sampler->table.n_domains++;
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

int topology_locate(Sampler *sampler, UnitState *state) {
        CpuSet unasked = sampler->online;
        Site sites[CPU_SITES_MAX];
        int result = state->unit->n_missing > 0 ? add_stand_ins(sampler, state) : 0;

        cpu_set_subtract(&unasked, &state->scanned);
        CPU_SET_FOREACH(cpu, &unasked) {
                int n_sites = state->unit->ops->locate(state->unit, sampler->host, cpu, sites), r = n_sites;

                for (int i = 0; i < n_sites && r >= 0; i++)
                        r = join(sampler, state, &sites[i], cpu);
                if (r >= 0)
                        cpu_set_add(&state->scanned, cpu);
                else
                        result = r;
        }

        replace_stand_ins(state);
        return result;
}

bool unit_has_claims(const UnitState *state) {
        for (size_t i = 0; i < state->n_domains; i++)
                if (claims_any(state->domains[i]->books.record->claims))
                        return true;
        return false;
}
