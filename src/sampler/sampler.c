/* The sampler's life: start, upkeep and end. */

#include <string.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "sampler/internal.h"

/* One more scan follows each change, since sysfs, devices and cpusets settle at different times. */
#define SETTLE_NS NSEC_PER_SEC
#define ROUTE_CHECK_NS (5 * NSEC_PER_SEC)
#define CLOSE_PATIENCE_NS (3 * NSEC_PER_SEC)
#define STEP_ROUNDS_MAX 16

static int add_unit(Sampler *sampler, const Unit *unit) {
        int index = ledger_add_unit(sampler->ledger, unit->info.name);

        if (index == -E2BIG) {
                log_warning("Leaving out %s: there are more than %d units.", unit->info.name, UNITS_MAX);
                return 0;
        }
        if (index < 0 || sampler->units[index])
                return MIN(index, 0);

        UnitState *state = calloc(1, sizeof(UnitState));
        if (!state)
                return -ENOMEM;

        state->unit = unit;
        state->index = (uint32_t) index;
        state->plan = &empty_plan;
        state->record = &sampler->ledger->units[index];
        state->record->info = unit->info;
        state->record->on_request = unit->on_request;
        state->record->present = true;
        state->record->unlocated = 0;
        sampler->units[index] = state;
        return 0;
}

static bool uses_msrs(const Sampler *sampler) {
        FOREACH_UNIT(state, sampler)
                if (state->unit->space == SPACE_MSR)
                        return true;
        return false;
}

static int set_up(Sampler *sampler) {
        LedgerHeader *header = sampler->ledger->header;
        Host *host = sampler->host;

        sampler->rounds.alert_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (sampler->rounds.alert_fd < 0)
                return errno_code();

        sampler->table.domains = calloc(LEDGER_DOMAINS_MAX, sizeof(Domain *));
        sampler->table.owners = calloc(LEDGER_DOMAINS_MAX, sizeof(*sampler->table.owners));
        sampler->caretaker = owner_new(&sampler->rounds, &sampler->table, &sampler->home, -1);
        if (!sampler->table.domains || !sampler->table.owners || !sampler->caretaker)
                return -ENOMEM;

        header->cpu = sampler->machine->cpu;
        header->simulated = host->simulated;
        header->clock = host->clock;
        header->epoch_ns = host_now(host);
        header->interval_ns = NSEC_PER_SEC;
        header->demanded_ns = header->completed_ns = 0;
        for (uint32_t unit = 0; unit < header->n_units; unit++)
                sampler->ledger->units[unit].present = false;

        for (size_t i = 0; i < sampler->machine->n_units; i++) {
                int r = add_unit(sampler, &sampler->machine->units[i]);

                if (r < 0)
                        return r;
        }

        /* Now, while the process still has the capabilities for it. */
        if (uses_msrs(sampler))
                host->ops->request_rdpmc(host);

        /* Without the list there are no domains, which discovery has already explained. */
        topology_read_cpus(sampler);
        topology_avoid_isolated(sampler);
        return topology_restore(sampler);
}

int sampler_new(Host *host, const Machine *machine, Ledger *ledger, const SamplerHooks *hooks, Sampler **ret,
                Error *error) {
        Sampler *sampler = calloc(1, sizeof(Sampler));

        if (!sampler)
                return error_set(error, -ENOMEM, "out of memory");

        sampler->host = sampler->rounds.host = host;
        sampler->machine = machine;
        sampler->ledger = ledger;
        sampler->last_plan_version = empty_plan.version;
        sampler->next_scan_ns = sampler->next_route_check_ns = NSEC_NEVER;
        sampler->rounds.header = ledger->header;
        sampler->rounds.hooks = hooks ? *hooks : (SamplerHooks){ 0 };
        sampler->rounds.version = 1;

        int r = set_up(sampler);
        if (r < 0)
                error_format(error, "Cannot set up the ledger: %s", strerror(-r));
        else
                r = sampler_inherit_events(sampler, error);
        if (r < 0) {
                sampler_abandon(sampler);
                return r;
        }

        *ret = sampler;
        return 0;
}

const Unit *sampler_unit(const Sampler *sampler, uint32_t index) {
        return index < UNITS_MAX && sampler->units[index] ? sampler->units[index]->unit : NULL;
}

int sampler_fd(const Sampler *sampler) {
        return sampler->rounds.alert_fd;
}

void sampler_suspect_hotplug(Sampler *sampler) {
        sampler->rounds.needs_scan = true;
}

void sampler_stir(Sampler *sampler) {
        sampler->rounds.version++;
        rounds_ring(&sampler->rounds);
}

static bool any_route_blocked(const Sampler *sampler) {
        FOREACH_UNIT(state, sampler)
                if (state->route.blocked && state->route.direct)
                        return true;
        return false;
}

/* A CPU that returns must be noticed even where the owners' rounds are too rare for that. */
static bool must_poll_cpus(const Sampler *sampler) {
        return sampler->has_uncounted ||
               (sampler->has_offline && sampler->ledger->header->interval_ns > SETTLE_NS);
}

static void scan(Sampler *sampler, uint64_t now_ns) {
        sampler->rounds.needs_scan = false;
        bool changed = election_hold(sampler);

        sampler->next_scan_ns = changed || sampler->has_unlocated ? now_ns + SETTLE_NS : NSEC_NEVER;
        if (any_route_blocked(sampler))
                sampler->next_route_check_ns = MIN(sampler->next_route_check_ns, now_ns + ROUTE_CHECK_NS);
        sampler->rounds.version += changed;
        sampler->rounds.scans++;
        rounds_ring(&sampler->rounds);
}

/* Puts into effect what requests, owners and the clock have made due. */
static void catch_up(Sampler *sampler, uint64_t now_ns) {
        Rounds *rounds = &sampler->rounds;
        bool paused = sampler->n_holds > 0 || now_ns < sampler->ledger->header->paused_until_ns;

        if (atomic_exchange(&rounds->paused, paused) != paused) {
                log_info(paused ? "Paused: the counters are free for others." : "Counting again.");
                sampler_stir(sampler);
        }
        uint32_t refused = atomic_exchange(&rounds->refused_spaces, 0);
        sampler->refused_spaces |= refused;
        if (refused || now_ns >= sampler->next_route_check_ns) {
                sampler->next_route_check_ns = NSEC_NEVER;
                sampler_review_routes(sampler);
                rounds->needs_scan = true;
        }
        if (rounds->needs_scan || now_ns >= sampler->next_scan_ns ||
            (must_poll_cpus(sampler) && rounds_cpus_changed(rounds)))
                scan(sampler, now_ns);
}

void sampler_demand_round(Sampler *sampler) {
        if (sampler->running)
                catch_up(sampler, host_now(sampler->host));
        sampler->ledger->header->demanded_ns = host_now(sampler->host);
        rounds_ring(&sampler->rounds);
}

uint64_t sampler_maintain(Sampler *sampler) {
        uint64_t now_ns = host_now(sampler->host), resume_ns = sampler->ledger->header->paused_until_ns;
        Owner *caretaker = sampler->caretaker;

        catch_up(sampler, now_ns);
        uint64_t deadline_ns = MIN(sampler->next_scan_ns, sampler->next_route_check_ns);
        if (resume_ns > now_ns)
                deadline_ns = MIN(deadline_ns, resume_ns);
        if (must_poll_cpus(sampler))
                deadline_ns =
                        MIN(deadline_ns, next_tick(sampler->ledger->header->epoch_ns, SETTLE_NS, now_ns));

        if (caretaker->progress.expected || caretaker->progress.version != sampler->rounds.version) {
                uint64_t next_ns = owner_pass(caretaker);

                if (caretaker->progress.expected || caretaker->contended_passes > 0)
                        deadline_ns = MIN(deadline_ns, next_ns);
        }
        return deadline_ns;
}

static void begin(Sampler *sampler, bool threaded) {
        Host *host = sampler->host;

        sampler->running = true;
        sampler->threaded = threaded;
        sampler->ledger->header->epoch_ns = host_now(host);
        sampler->rounds.needs_scan = true;
}

void sampler_start(Sampler *sampler) {
        begin(sampler, true);
        sampler_maintain(sampler);
}

static uint64_t step_owners(Sampler *sampler) {
        Host *host = sampler->host;
        uint64_t deadline_ns = NSEC_NEVER;

        for (uint32_t i = 1; i < sampler->rounds.n_owners; i++) {
                Owner *owner = owner_of(sampler->rounds.progress[i]);

                if (!owner->progress.expected)
                        continue;

                owner_pin(owner);
                uint64_t next_ns = owner_pass(owner);
                deadline_ns = MIN(deadline_ns, next_ns);
                host->ops->set_affinity(host, &sampler->home);
        }
        return deadline_ns;
}

uint64_t sampler_step(Sampler *sampler) {
        uint64_t deadline_ns = NSEC_NEVER;

        if (!sampler->running)
                begin(sampler, false);
        if (rounds_cpus_changed(&sampler->rounds))
                sampler_suspect_hotplug(sampler);

        for (unsigned i = 0; i == 0 || (i < STEP_ROUNDS_MAX && sampler->rounds.needs_scan); i++) {
                uint64_t upkeep_ns = sampler_maintain(sampler), owners_ns = step_owners(sampler);

                deadline_ns = MIN(upkeep_ns, owners_ns);
        }
        return deadline_ns;
}

void sampler_abandon(Sampler *sampler) {
        sampler->running = false;
        for (uint32_t watch = 0; watch < sampler->n_watch_slots; watch++)
                watch_end(sampler, watch, &(UnitMask){ 0 });
        demand_refer(sampler->configured, -1, &(UnitMask){ 0 });
        demand_free(sampler, sampler->configured);

        FOREACH_UNIT(state, sampler) {
                plan_retire(state, NULL);
                plans_free_retired(state, true);
                for (size_t i = 0; i < state->n_domains; i++)
                        domain_free(state->domains[i]);
                free(state->domains);
                free(state->groups.groups);
        }
        for (size_t unit = 0; unit < UNITS_MAX; unit++)
                free(sampler->units[unit]);
        for (uint32_t i = 0; i < sampler->rounds.n_owners; i++)
                owner_free(owner_of(sampler->rounds.progress[i]));

        closep(&sampler->rounds.alert_fd);
        free(sampler->table.domains);
        free(sampler->table.owners);
        free(sampler);
}

/* Each thread frees its own counters on the way out. Returns whether all have gone. */
static bool stop_threads(Sampler *sampler) {
        uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + CLOSE_PATIENCE_NS;
        Rounds *rounds = &sampler->rounds;
        bool all_gone = true;

        rounds->closing = true;
        rounds->version++;
        for (uint32_t i = 0; i < rounds->n_owners; i++)
                owner_run(owner_of(rounds->progress[i]), false);
        rounds_ring(rounds);

        for (uint32_t i = 0; i < rounds->n_owners; i++) {
                Owner *owner = owner_of(rounds->progress[i]);

                while (owner->state != THREAD_STOPPED && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
                        usleep(200);
                if (owner->state != THREAD_STOPPED) {
                        log_warning("The reader of CPU %d is stuck.", owner->reader.cpu);
                        all_gone = false;
                }
        }
        return all_gone;
}

/* For what no thread has freed. An isolated CPU is disturbed only if there is no other way. */
static void free_counters(Sampler *sampler, UnitState *state, Domain *domain) {
        bool holds_registers = claims_any(domain->books.record->claims);
        CpuSet cpus, quiet;
        Orders orders;

        if (atomic_flag_test_and_set(&domain->lock) ||
            !(holds_registers || !slot_set_is_empty(domain->perf.open)))
                return;

        cpus = domain->members;
        cpu_set_and(&cpus, &sampler->online);
        quiet = cpus;
        cpu_set_subtract(&quiet, &sampler->isolated);
        Reader reader = { .cpu = cpu_set_next(cpu_set_count(&quiet) > 0 ? &quiet : &cpus, 0) };

        if (holds_registers && domain->located && domain->unit->space != SPACE_MSR && !domain->port_is_open)
                sampler->host->ops->port_open(sampler->host, &domain->site.port, &domain->direct.port);

        uint64_t now_ns = host_now(sampler->host);
        rounds_orders(&sampler->rounds, state->index, now_ns, now_ns, &orders);
        domain->unarranged = true;
        domain_step(domain, &reader, &orders, now_ns);
        reader_close(&reader, sampler->host);
        if (claims_any(domain->books.record->claims))
                log_warning("Cannot disable our counters of %s %u.", state->unit->info.name,
                            domain->books.record->id);
}

bool sampler_free(Sampler *sampler) {
        if (!sampler)
                return true;

        bool all_gone = stop_threads(sampler);

        topology_read_cpus(sampler);
        FOREACH_UNIT(state, sampler) {
                if (unit_has_claims(state))
                        topology_locate(sampler, state);
                for (size_t i = 0; i < state->n_domains; i++)
                        free_counters(sampler, state, state->domains[i]);
        }

        if (all_gone)
                sampler_abandon(sampler);
        return all_gone;
}
