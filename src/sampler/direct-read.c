/* Reading counters, and deciding whether what they say can be believed. */

#include "sampler/domain.h"

#define RDPMC_RETRY_NS (60 * NSEC_PER_SEC)
#define READ_TRIES 3
/* A read that takes this much longer than twice the quickest was interrupted. */
#define READ_JITTER_NS (100 * NSEC_PER_USEC)

typedef struct Values {
        uint64_t of[UNIT_COUNTERS_MAX]; /* whole registers */
        uint64_t time_ns;
} Values;

int direct_claims(Domain *domain, Reader *reader, Claims *ret) {
        Port *port = domain->unit->space == SPACE_MSR ? &reader->msr : &domain->direct.port;

        if (port == &reader->msr && port->where.space == SPACE_NONE && reader->cpu >= 0) {
                int r = domain->host->ops->port_open(
                        domain->host,
                        &(PortAddress){ .space = SPACE_MSR, .address = (uint64_t) reader->cpu }, port);

                /* The device goes away with its CPU. */
                if (r < 0)
                        return r == -ENOENT ? -ENXIO : r;
        }
        if (port->where.space == SPACE_NONE)
                return -ENXIO;

        *ret = (Claims){ .host = domain->host,
                         .port = port,
                         .records = domain->books.record->claims,
                         .unit = domain->unit,
                         .site = &domain->site };
        return 0;
}

static int read_register(const Claims *claims, const Setting *setting, uint64_t *ret) {
        Host *host = claims->host;
        uint64_t high, low, high_again;

        if (!setting->split)
                return host->ops->port_read(host, claims->port, setting->reg, ret);

        /* The low half may carry into the high one between two reads. */
        int r = host->ops->port_read(host, claims->port, setting->reg + 4, &high_again);
        for (unsigned tries = 0; r >= 0 && tries < READ_TRIES; tries++) {
                high = high_again;
                r = host->ops->port_read(host, claims->port, setting->reg, &low);
                if (r >= 0)
                        r = host->ops->port_read(host, claims->port, setting->reg + 4, &high_again);
                if (r >= 0 && high == high_again) {
                        *ret = high << 32 | low;
                        return 0;
                }
        }
        return r < 0 ? r : -EIO;
}

/* A counter among `counters` whose count lies in this register, or -1. */
static int find_register(const Direct *direct, uint32_t counters, uint32_t reg) {
        BIT_FOREACH(index, counters)
                if (direct->counters[index].setting.reg == reg)
                        return (int) index;
        return -1;
}

static int read_by_port(const Direct *direct, const Claims *claims, uint32_t counters, Values *values) {
        uint32_t done = 0;

        BIT_FOREACH(index, counters) {
                const Setting *setting = &direct->counters[index].setting;
                int sharer = find_register(direct, done, setting->reg);

                if (sharer >= 0) {
                        values->of[index] = values->of[sharer];
                        continue;
                }

                int r = read_register(claims, setting, &values->of[index]);
                if (r < 0)
                        return r;
                done |= 1U << index;
        }
        return 0;
}

/* rdpmc reads the domain of whichever CPU runs it, and a thread is moved without being told. */
static bool read_by_rdpmc(Domain *domain, const Reader *reader, uint32_t counters, Values *values) {
        uint32_t indexes[UNIT_COUNTERS_MAX];
        uint64_t counts[UNIT_COUNTERS_MAX];
        Host *host = domain->host;
        size_t n = 0;

        BIT_FOREACH(index, counters)
                indexes[n++] = (uint32_t) domain->direct.counters[index].setting.rdpmc;

        if (host->ops->current_cpu(host) != reader->cpu)
                return false;
        if (host->ops->rdpmc(host, indexes, n, counts) < 0) {
                domain->direct.rdpmc_refused_until_ns = host_now(host) + RDPMC_RETRY_NS;
                return false;
        }
        if (host->ops->current_cpu(host) != reader->cpu)
                return false;

        n = 0;
        BIT_FOREACH(index, counters)
                values->of[index] = counts[n++];
        return true;
}

/* An index is trusted once its value has fallen between two reads of the MSR device. */
static int try_rdpmc(Domain *domain, const Reader *reader, const Claims *claims, uint32_t counters) {
        Direct *direct = &domain->direct;
        Values before, between, after;

        int r = read_by_port(direct, claims, counters, &before);
        if (r < 0 || !read_by_rdpmc(domain, reader, counters, &between))
                return r;
        r = read_by_port(direct, claims, counters, &after);
        if (r < 0)
                return r;

        BIT_FOREACH(index, counters) {
                uint64_t mask = counter_mask(&direct->counters[index]);

                if (((between.of[index] - before.of[index]) & mask) >
                    ((after.of[index] - before.of[index]) & mask)) {
                        direct->rdpmc_refused_until_ns = host_now(domain->host) + RDPMC_RETRY_NS;
                        direct->rdpmc_tried = 0;
                        return 0;
                }
                direct->rdpmc_proven |= before.of[index] != 0;
        }
        direct->rdpmc_tried |= counters;
        return 0;
}

static bool may_use_rdpmc(const Direct *direct, const Reader *reader, uint32_t counters, uint64_t now_ns) {
        BIT_FOREACH(index, counters)
                if (direct->counters[index].setting.rdpmc < 0)
                        return false;
        return reader->pinned && now_ns >= direct->rdpmc_refused_until_ns;
}

static int read_values(Domain *domain, const Reader *reader, const Claims *claims, uint32_t counters,
                       Values *values) {
        static const DomainAccess port_access[] = {
                [SPACE_MSR] = DOMAIN_ACCESS_MSR,
                [SPACE_PCI] = DOMAIN_ACCESS_PCI,
                [SPACE_MMIO] = DOMAIN_ACCESS_MMIO,
                [SPACE_HYPERVISOR] = DOMAIN_ACCESS_MMIO,
        };
        Direct *direct = &domain->direct;
        uint64_t end_ns = host_now(domain->host);
        int r;

        if ((counters & ~direct->rdpmc_tried) && may_use_rdpmc(direct, reader, counters, end_ns)) {
                r = try_rdpmc(domain, reader, claims, counters & ~direct->rdpmc_tried);
                if (r < 0)
                        return r;
                end_ns = host_now(domain->host);
        }

        /* If the thread lost its CPU meanwhile, the counts are right but their time is not, nor any rate. */
        for (unsigned tries = 0; tries < READ_TRIES; tries++) {
                uint64_t start_ns = end_ns;
                bool by_rdpmc = !(counters & ~direct->rdpmc_tried) &&
                                may_use_rdpmc(direct, reader, counters, start_ns) &&
                                read_by_rdpmc(domain, reader, counters, values);

                r = by_rdpmc ? 0 : read_by_port(direct, claims, counters, values);
                if (r < 0)
                        return r;

                direct->access = by_rdpmc ? DOMAIN_ACCESS_RDPMC : port_access[domain->unit->space];
                end_ns = host_now(domain->host);
                values->time_ns = start_ns + (end_ns - start_ns) / 2;
                direct->quickest_read_ns = MIN(direct->quickest_read_ns, end_ns - start_ns);
                if (end_ns - start_ns <=
                    2 * direct->quickest_read_ns + READ_JITTER_NS * domain->host->clock.speed)
                        break;
        }
        return 0;
}

static Discard judge(const Unit *unit, const Counter *counter, uint64_t raw, uint64_t elapsed_ns) {
        const Setting *setting = &counter->setting;
        double steps_per_ns =
                (double) setting->top_rate / (double) NSEC_PER_SEC / (double) BIT(setting->prescale);
        uint64_t mask = counter_mask(counter);

        if (unit->saturates && raw >= mask)
                return DISCARD_SATURATED;
        if (unit->saturates && raw < counter->raw)
                return DISCARD_IMPLAUSIBLE;
        if (!unit->saturates && steps_per_ns * (double) elapsed_ns > (double) mask)
                return DISCARD_LATE;
        if ((double) ((raw - counter->raw) & mask) >
            most_events(setting->top_rate, elapsed_ns) / (double) BIT(setting->prescale) + 1)
                return DISCARD_IMPLAUSIBLE;
        return NO_DISCARD;
}

/* A saturating counter keeps its high bits, which tell that it has overflowed. */
static void set_baseline(Domain *domain, Counter *counter, uint64_t value, uint64_t time_ns) {
        counter->raw = (value >> counter->setting.shift) &
                       (domain->unit->saturates ? UINT64_MAX : counter_mask(counter));
        counter->time_ns = time_ns;
        domain->direct.needs_reset |= domain->unit->saturates && counter->raw >= domain->unit->reset_at;
}

int direct_read_baselines(Domain *domain, Reader *reader, uint32_t counters) {
        Claims claims;
        Values values;

        int r = direct_claims(domain, reader, &claims);
        if (r < 0)
                return r;

        domain->direct.quickest_read_ns = NSEC_NEVER;
        r = read_values(domain, reader, &claims, counters, &values);
        domain->direct.quickest_read_ns = NSEC_NEVER;
        if (r < 0)
                return r;

        BIT_FOREACH(index, counters)
                set_baseline(domain, &domain->direct.counters[index], values.of[index], values.time_ns);
        return 0;
}

static void lose_register(Domain *domain, const LedgerClaim *claim, Verdict *verdict) {
        Direct *direct = &domain->direct;

        BIT_FOREACH(index, direct->running)
                if (counter_uses(&direct->counters[index], claim->reg)) {
                        direct_avoid(
                                direct, (unsigned) index,
                                &(Control){ .reg = claim->reg, .flags = claim->flags, .busy = claim->busy },
                                host_now(domain->host));
                        verdict->discard = DISCARD_OVERWRITTEN;
                }
}

/* `values` holds the registers of the counters in `known`, which need not be read twice. */
static int read_controls(Domain *domain, const Claims *claims, uint32_t known, const Values *values,
                         Verdict *verdict) {
        for (LedgerClaim *claim = claims->records; claim < claims->records + LEDGER_CLAIMS_MAX; claim++) {
                if (!claim->held)
                        continue;

                int sharer = find_register(&domain->direct, known, claim->reg);
                uint64_t value = sharer >= 0 ? values->of[sharer] : 0;
                int r = sharer >= 0 ? 0
                                    : claims->host->ops->port_read(claims->host, claims->port, claim->reg,
                                                                   &value);
                if (r < 0)
                        return r;
                if (!claim_confirm(claim, value))
                        lose_register(domain, claim, verdict);
        }
        return 0;
}

static LedgerClaim *find_gate(const Claims *claims) {
        for (LedgerClaim *claim = claims->records; claim < claims->records + LEDGER_CLAIMS_MAX; claim++)
                if (claim->held && (claim->flags & CONTROL_GATE))
                        return claim;
        return NULL;
}

/* It stays shut until the counters have been reset, so this is the last chance to see that it was open. */
static int shut_gate(Domain *domain, const Claims *claims, LedgerClaim *gate, Verdict *verdict) {
        int r = read_controls(domain, claims, 0, &(Values){ 0 }, verdict);

        if (r >= 0 && gate->held)
                r = claims_check_free(claims, &(Control){ .flags = CONTROL_GATE });
        if (r == -EBUSY)
                lose_register(domain, gate, verdict);
        else if (r < 0)
                return r;
        return gate->held ? claims_release(claims, gate) : 0;
}

static void credit_counters(Domain *domain, const Values *values, Verdict *verdict) {
        BIT_FOREACH(index, domain->direct.running) {
                Counter *counter = &domain->direct.counters[index], before = *counter;
                uint64_t elapsed_ns = values->time_ns - before.time_ns;

                set_baseline(domain, counter, values->of[index], values->time_ns);
                Discard discard = judge(domain->unit, &before, counter->raw, elapsed_ns);
                if (verdict->discard == NO_DISCARD)
                        verdict->discard = discard;

                books_credit(&domain->books, counter->slot,
                             &(Reading){
                                     .count = ((counter->raw - before.raw) & counter_mask(counter))
                                              << counter->setting.prescale,
                                     .from_ns = before.time_ns,
                                     .to_ns = values->time_ns,
                                     .span_ns = elapsed_ns,
                                     .running_ns = elapsed_ns,
                             });
        }
}

int direct_sample(Domain *domain, Reader *reader, bool *verify, Verdict *verdict) {
        Direct *direct = &domain->direct;
        Values values = { 0 };
        Claims claims;

        int r = direct_claims(domain, reader, &claims);
        if (r < 0)
                return r;

        LedgerClaim *gate = domain->unit->saturates ? find_gate(&claims) : NULL;
        if (gate) {
                *verify = domain->unarranged = true;
                r = shut_gate(domain, &claims, gate, verdict);
                if (r < 0)
                        return r;
        }

        if (direct->running) {
                if (*verify && !direct->rdpmc_proven)
                        direct->rdpmc_tried = 0;
                r = read_values(domain, reader, &claims, direct->running, &values);
                if (r < 0)
                        return r;

                verdict->time_ns = values.time_ns;
                credit_counters(domain, &values, verdict);
        }

        *verify |= direct->needs_reset || verdict->discard != NO_DISCARD;
        return *verify ? read_controls(domain, &claims, direct->running, &values, verdict) : 0;
}
