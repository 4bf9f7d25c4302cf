/* Who reads each domain. An owner stays until it must go, and is followed by the lowest CPU that will do. */

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "sampler/internal.h"

_printf_(3, 4) static int obstruct(Obstacle *obstacle, DomainState state, const char *format, ...) {
        va_list arguments;

        obstacle->state = state;
        va_start(arguments, format);
        vsnprintf(obstacle->reason.text, sizeof(obstacle->reason.text), format, arguments);
        va_end(arguments);
        return -ENODEV;
}

/* -1 if all of them are isolated. */
static int choose_cpu(const Sampler *sampler, const CpuSet *cpus, int incumbent) {
        CpuSet usable = *cpus;

        cpu_set_subtract(&usable, &sampler->isolated);
        if (cpu_set_next(&usable, 0) < 0 && sampler->policy.use_isolated)
                usable = *cpus;
        CpuSet allowed = usable;
        cpu_set_and(&allowed, &sampler->allowed);
        const CpuSet *best = cpu_set_next(&allowed, 0) >= 0 ? &allowed : &usable;
        return cpu_set_has(best, incumbent) ? incumbent : cpu_set_next(best, 0);
}

static int find_perf_target(const Sampler *sampler, const Domain *domain, const CpuSet *cpus,
                            PerfTarget *ret, Error *error) {
        int r = domain->unit->ops->perf_target(domain->unit, sampler->host, &domain->site, cpus, ret, error);

        if (r >= 0 && domain->unit->any_perf_cpu)
                ret->cpu = choose_cpu(sampler, cpus, domain->elected);
        else if (r >= 0 && cpu_set_has(&sampler->isolated, ret->cpu) && !sampler->policy.use_isolated)
                ret->cpu = -1;
        return r;
}

int election_any_perf_target(Sampler *sampler, UnitState *state, PerfTarget *ret, Error *error) {
        error_format(error, "%s has no domain with a CPU that may be used", state->unit->info.name);
        for (size_t i = 0; i < state->n_domains; i++) {
                CpuSet cpus = state->domains[i]->members;

                cpu_set_and(&cpus, &sampler->online);
                if (cpu_set_next(&cpus, 0) >= 0 &&
                    find_perf_target(sampler, state->domains[i], &cpus, ret, error) >= 0 && ret->cpu >= 0)
                        return 0;
        }
        return -ENODEV;
}

/* Registers that are not MSRs are opened here, because that takes privileges and memory. */
static int open_port(Sampler *sampler, Domain *domain, Obstacle *obstacle) {
        if (domain->unit->space == SPACE_MSR || domain->port_is_open)
                return 0;
        if (atomic_flag_test_and_set(&domain->lock))
                return obstruct(obstacle, DOMAIN_UNAVAILABLE, "its access is being changed");

        int r = sampler->host->ops->port_open(sampler->host, &domain->site.port, &domain->direct.port);
        atomic_flag_clear(&domain->lock);
        domain->port_is_open = r >= 0;
        return r < 0 ? obstruct(obstacle, DOMAIN_UNAVAILABLE, "cannot open its registers: %s", strerror(-r))
                     : 0;
}

static int elect(Sampler *sampler, const UnitState *state, Domain *domain, const CpuSet *cpus,
                 Obstacle *obstacle) {
        const Plan *plan = unit_plan(state);
        const Unit *unit = state->unit;
        PerfTarget target = { 0 };
        Error error;

        domain->elected = choose_cpu(sampler, cpus, domain->elected);
        if (cpu_set_next(cpus, 0) < 0)
                return obstruct(obstacle, DOMAIN_OFFLINE, "none of its CPUs is online");
        if (unit->space != SPACE_NONE && (state->route.direct || claims_any(domain->books.record->claims))) {
                int r = state->route.blocked ? 0 : open_port(sampler, domain, obstacle);

                if (r < 0 && state->route.direct)
                        return r;
        }
        if (unit->on_request && slot_set_is_empty(plan->wanted))
                return obstruct(obstacle, DOMAIN_IDLE, "%s", "");
        if (state->route.blocked)
                return obstruct(obstacle, DOMAIN_UNAVAILABLE, "%s", state->route.notice.cause);

        if (!state->route.direct || !slot_set_within(plan->wanted, plan->direct)) {
                int r = find_perf_target(sampler, domain, cpus, &target, &error);

                domain->perf_type = target.type;
                domain->perf_second_type = target.second_type;
                domain->has_perf_target = r >= 0;
                if (r < 0 && !state->route.direct)
                        return obstruct(obstacle, DOMAIN_UNAVAILABLE, "%s", error.text);
                if (r >= 0)
                        domain->elected = target.cpu;
        } else if (domain->elected < 0 && unit->space != SPACE_MSR) {
                /* Any CPU reaches these registers. */
                domain->elected = choose_cpu(sampler, &sampler->online, -1);
        }

        if (domain->elected < 0)
                return obstruct(obstacle, DOMAIN_ISOLATED,
                                "it can be read only on an isolated CPU; IsolatedCPUs=use allows that");
        return 0;
}

static Owner *find_owner(Sampler *sampler, int cpu, Obstacle *obstacle) {
        Owner **owner = &sampler->owners[cpu];
        int r = -ENOMEM;

        if (!*owner)
                *owner = owner_new(&sampler->rounds, &sampler->table, &sampler->home, cpu);
        if (*owner) {
                /* An isolated CPU is elected only on request, and is never in the main thread's affinity. */
                (*owner)->may_pin =
                        cpu_set_has(&sampler->allowed, cpu) || cpu_set_has(&sampler->isolated, cpu);
                r = sampler->threaded ? owner_run(*owner, true) : 0;
        }
        if (r < 0) {
                obstruct(obstacle, DOMAIN_UNAVAILABLE, "cannot start a thread for it: %s", strerror(-r));
                return NULL;
        }

        if (!(*owner)->progress.expected)
                (*owner)->progress.due_ns = host_now(sampler->host);
        (*owner)->progress.expected = (*owner)->needed = true;
        return *owner;
}

static void show(Sampler *sampler, Domain *domain, const CpuSet *cpus, bool listed) {
        LedgerDomain *record = domain->books.record;

        for (size_t word = 0; word < ELEMENTSOF(cpus->words); word++)
                atomic_store_explicit(&record->cpus[word], cpus->words[word], memory_order_relaxed);
        record->owner = domain->elected;

        if (record->listed != listed) {
                ledger_layout_begin(sampler->ledger);
                record->listed = listed;
                ledger_layout_end(sampler->ledger);
        }
}

/* Owners do not write to the log, which can block. */
static void log_trouble(Domain *domain) {
        DomainState state = domain->state, before = TAKE_VALUE(domain->logged_state, state);
        const char *unit = domain->unit->info.name;
        uint32_t id = domain->books.record->id;

        if (is_trouble(state) && state != before)
                log_warning("%s %u is %s; uncorectl status says why.", unit, id, domain_state_name(state));
        else if (is_trouble(before) && state == DOMAIN_COUNTING)
                log_info("%s %u is counting again.", unit, id);
}

/* Returns whether its owner, or the reason for having none, has changed. */
static bool assign(Sampler *sampler, const UnitState *state, Domain *domain) {
        bool listed = !domain->replaced &&
                      !(state->unit->on_request && slot_set_is_empty(unit_plan(state)->wanted));
        Obstacle obstacle = { .state = DOMAIN_COUNTING };
        bool had_target = domain->has_perf_target;
        CpuSet cpus = domain->members;
        Owner *owner = NULL;

        cpu_set_and(&cpus, &sampler->online);
        if (elect(sampler, state, domain, &cpus, &obstacle) >= 0)
                owner = find_owner(sampler, domain->elected, &obstacle);

        bool obstacle_changed = obstacle.state != domain->obstacle.state ||
                                !streq(obstacle.reason.text, domain->obstacle.reason.text);
        if (obstacle_changed && !owner && listed && !state->route.blocked && !state->unit->on_request)
                log_warning("%s %u is %s: %s.", state->unit->info.name, domain->books.record->id,
                            domain_state_name(obstacle.state), obstacle.reason.text);

        if (owner && !obstacle_changed)
                log_trouble(domain);

        domain->obstacle = obstacle;
        domain->last_resort = domain->elected >= 0 ? domain->elected : cpu_set_next(&cpus, 0);
        sampler->has_uncounted |= !owner && listed;
        show(sampler, domain, &cpus, listed);
        owner = owner ?: sampler->caretaker;
        bool handed_over = atomic_exchange(&sampler->table.owners[domain->index], owner) != owner;
        sampler->table.handovers += handed_over;
        return handed_over || obstacle_changed || had_target != domain->has_perf_target;
}

bool election_hold(Sampler *sampler) {
        uint64_t digest = sampler->rounds.cpus_digest;
        CpuSet allowed = sampler->allowed;
        bool changed = topology_read_cpus(sampler) < 0, any_owner = false;

        changed |= digest != sampler->rounds.cpus_digest ||
                   memcmp(&allowed, &sampler->allowed, sizeof(allowed)) != 0;
        sampler->has_uncounted = sampler->has_unlocated = false;
        FOREACH_UNIT(state, sampler) {

                if (!state->unit->on_request || !slot_set_is_empty(unit_plan(state)->wanted) ||
                    unit_has_claims(state))
                        sampler->has_unlocated |= topology_locate(sampler, state) < 0;
                for (size_t i = 0; i < state->n_domains; i++)
                        changed |= assign(sampler, state, state->domains[i]);
        }

        for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
                Owner *owner = sampler->owners[cpu];

                if (owner && !owner->needed) {
                        owner->progress.expected = false;
                        owner_run(owner, false);
                }
                if (owner)
                        any_owner |= TAKE_VALUE(owner->needed, false);
        }

        /* Somebody has to complete the rounds. */
        sampler->caretaker->progress.expected = sampler->has_uncounted || !any_owner;
        return changed;
}
