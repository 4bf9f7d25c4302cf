/* One step of a domain: sample, decide what can be believed, reprogram, publish. */

#include "sampler/domain.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/text.h"

#define RETRY_NS NSEC_PER_SEC
/* After this many, a CPU that stays listed as online but never answers counts as an I/O error. */
#define LOST_STEPS_MAX 3

_Static_assert(UNIT_COUNTERS_MAX == LEDGER_COUNTERS_MAX, "each counter has a baseline in the ledger");

Domain *domain_new(LedgerDomain *record) {
        /* Mapped, because most of it is room for events that will never be there. */
        Domain *domain =
                mmap(NULL, sizeof(Domain), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (domain == MAP_FAILED)
                return NULL;

        books_open(&domain->books, record);
        domain->cpu = domain->elected = -1;
        domain->unarranged = true;
        domain->turn_end_ns = domain->retry_ns = domain->poll_ns = NSEC_NEVER;
        return domain;
}

void domain_free(Domain *domain) {
        perf_close_others(domain, NULL, (SlotSet){ 0 });
        if (domain->direct.port.where.space != SPACE_NONE)
                domain->host->ops->port_close(domain->host, &domain->direct.port);
        munmap(domain, sizeof(Domain));
}

/* Counters that an earlier run left going. The next sample checks their controls like any others. */
static void resume_counters(Domain *domain, const Plan *plan) {
        for (unsigned index = 0; index < UNIT_COUNTERS_MAX; index++) {
                const LedgerBaseline *baseline = &domain->books.state.baselines[index];
                const PlanEvent *event = &plan->events[baseline->slot];
                Counter *counter = &domain->direct.counters[index];

                if (baseline->serial == 0 || baseline->serial != event->serial || !event->direct ||
                    !(event->constraint.counters & BIT(index)))
                        continue;

                *counter = (Counter){ .slot = baseline->slot,
                                      .serial = baseline->serial,
                                      .raw = baseline->raw,
                                      .time_ns = baseline->time_ns };
                domain->unit->ops->setting(domain->unit, &domain->site, index, &event->config,
                                           &counter->setting);

                bool claimed = true;
                for (unsigned i = 0; i < counter->setting.n_controls; i++)
                        claimed &= claims_find(&(Claims){ .records = domain->books.record->claims },
                                               counter->setting.controls[i].reg) != NULL;
                if (!claimed)
                        continue;

                domain->direct.running |= 1U << index;
                domain->assignment.used |= 1U << index;
                domain->assignment.slot_of[index] = (uint8_t) baseline->slot;
        }
}

/* Only the `lasting` counters can be carried on with, should this be the last publication. */
static void publish(Domain *domain, uint32_t lasting) {
        for (unsigned index = 0; index < UNIT_COUNTERS_MAX; index++) {
                const Counter *counter = &domain->direct.counters[index];
                LedgerBaseline *baseline = &domain->books.state.baselines[index];

                if (lasting & BIT(index))
                        *baseline = (LedgerBaseline){ counter->raw, counter->time_ns, counter->slot,
                                                      counter->serial };
                else
                        baseline->serial = 0;
        }
        books_publish(&domain->books);
}

/* The boot clock gains on the monotonic one during suspend. What is stored is never below the true gain,
 * so that being preempted between the reads cannot look like a suspend. */
static bool was_suspended(Domain *domain) {
        uint64_t *known_ns = &domain->books.state.status.suspended_ns;
        Host *host = domain->host;
        uint64_t before_ns = host_now(host), boot_ns = host->ops->now(host, CLOCK_BOOTTIME);
        int64_t most_ns = (int64_t) (boot_ns - before_ns), least_ns = (int64_t) (boot_ns - host_now(host));
        bool first = domain->books.state.status.newest == 0,
             suspended = !first && least_ns > (int64_t) *known_ns;

        if (first || suspended || most_ns < (int64_t) *known_ns)
                *known_ns = (uint64_t) most_ns;
        return suspended;
}

static bool is_counting(const Domain *domain) {
        return domain->direct.running || !slot_set_is_empty(domain->perf.open);
}

/* Forgets all since the last publication, and stops, so that counting starts afresh. */
static void discard(Domain *domain, Discard reason) {
        if (reason != NO_DISCARD)
                domain->books.state.status.discards[reason]++;
        books_roll_back(&domain->books);
        perf_close_others(domain, NULL, (SlotSet){ 0 });
        domain->direct.running = 0;
        domain->unarranged = true;
}

static bool cpu_is_gone(Domain *domain, const Reader *reader) {
        int64_t online = 1;

        if (reader->pinned)
                return domain->host->ops->current_cpu(domain->host) != reader->cpu;
        host_read_number(domain->host, &online, "/sys/devices/system/cpu/cpu%d/online", reader->cpu);
        return online == 0;
}

static int sample(Domain *domain, Reader *reader, bool *verify, uint64_t *now_ns) {
        Verdict verdict = { .time_ns = *now_ns, .discard = NO_DISCARD };
        bool was_counting = is_counting(domain), uses_perf = !slot_set_is_empty(domain->perf.open);
        uint32_t avoided = domain->direct.avoided;
        int r = 0;

        /* The kernel may have moved the events, and not always to this domain's counters. */
        if (uses_perf && cpu_is_gone(domain, reader))
                r = -ENXIO;
        else if (domain->direct.running)
                r = direct_sample(domain, reader, verify, &verdict);
        else if (domain->unarranged && claims_any(domain->books.record->claims))
                direct_sample(domain, reader, verify, &verdict); /* only to learn which claims still hold */

        bool lost = r == -ENXIO && ++domain->lost_steps <= LOST_STEPS_MAX;
        if (r < 0 && !lost)
                verdict.discard = DISCARD_IO_ERROR;
        if (r >= 0 && uses_perf)
                perf_sample(domain, &verdict);

        if (was_suspended(domain)) {
                /* The controls were lost, not taken. */
                domain->direct.avoided = avoided;
                verdict.discard = DISCARD_SUSPEND;
        }
        if (verdict.discard != NO_DISCARD)
                discard(domain, was_counting ? verdict.discard : NO_DISCARD);

        /* The next reader covers this time too. */
        if (lost && verdict.discard == NO_DISCARD)
                return -ENXIO;

        *now_ns = verdict.time_ns;
        books_advance(&domain->books, *now_ns);
        return lost ? -ENXIO : 0;
}

_printf_(3, 4) static void set_state(Domain *domain, DomainState state, const char *format, ...) {
        LedgerStatus *status = &domain->books.state.status;
        va_list arguments;

        status->state = state;
        va_start(arguments, format);
        vsnprintf(status->reason, sizeof(status->reason), format, arguments);
        va_end(arguments);
        text_sanitize(status->reason);
}

static const char *explain_direct(int code) {
        if (code == -ENODEV)
                return "they ignore writes, as they do under a hypervisor";
        return code == -EPERM ? "the kernel forbids writing them (lockdown, or msr.allow_writes=off)"
                              : strerrordesc_np(-code);
}

typedef struct Outcome {
        int direct, perf;
        SlotSet counting, live;
} Outcome;

/* Counters that no CPU reaches are in nobody's way. */
static bool failed_to_free(const Domain *domain, const Outcome *outcome) {
        return outcome->direct < 0 && domain->cpu >= 0;
}

static void describe(Domain *domain, const Plan *plan, const Orders *orders, const Outcome *outcome) {
        bool any_live = !slot_set_is_empty(outcome->live);
        DomainState failed = any_live ? DOMAIN_COUNTING : DOMAIN_UNAVAILABLE;

        if (orders->paused && failed_to_free(domain, outcome))
                set_state(domain, DOMAIN_BUSY, "cannot free the counters: %s",
                          explain_direct(outcome->direct));
        else if (orders->obstacle)
                set_state(domain, orders->obstacle->state, "%s", orders->obstacle->reason.text);
        else if (orders->paused)
                set_state(domain, DOMAIN_PAUSED, "paused by uncorectl pause");
        else if (slot_set_is_empty(plan->wanted))
                set_state(domain, DOMAIN_IDLE, "%s", "");
        else if (outcome->perf < 0)
                set_state(domain, failed, "perf cannot count: %s", perf_explain(outcome->perf));
        else if (outcome->direct < 0 && !slot_set_is_empty(plan->direct))
                set_state(domain, failed, "cannot program the counters: %s",
                          explain_direct(outcome->direct));
        else if (!slot_set_is_empty(domain->perf.starved))
                set_state(domain, DOMAIN_BUSY,
                          "the kernel has given the events no counter: other perf users hold them");
        else if (!slot_set_within(plan->wanted, outcome->live))
                set_state(domain, DOMAIN_BUSY, "another program is using %d of the counters",
                          __builtin_popcount(domain->direct.avoided));
        else
                set_state(domain, DOMAIN_COUNTING, "%s", "");
}

/* Tries again without each counter that turns out to be another user's. */
static int program_turn(Domain *domain, Reader *reader, const Plan *plan, bool stop, uint64_t now_ns,
                        Turn *turn) {
        uint32_t available = stop || slot_set_is_empty(plan->direct)
                                     ? ALL_COUNTERS
                                     : direct_available(domain, reader, now_ns);
        int r;

        /* A register that we could not free may since have gone to one of our perf events, with the same
         * value. */
        if (slot_set_is_empty(plan->direct) && claims_any(domain->books.record->claims))
                perf_close_others(domain, NULL, (SlotSet){ 0 });

        for (;;) {
                if (!stop)
                        turn_choose(plan, available, domain->cursor, &domain->assignment, turn);
                /* Our own perf events may be in the registers. Opened anew, they fill from the bottom. */
                bool takes_registers = !slot_set_within(
                        slot_set_common(turn->assignment.placed, plan->direct), domain->assignment.placed);
                domain->assignment = turn->assignment;
                perf_close_others(domain, takes_registers ? NULL : plan,
                                  slot_set_minus(turn->assignment.placed, plan->direct));

                r = direct_program(domain, reader, plan, &turn->assignment);
                if (r != -EBUSY || !(available & domain->direct.avoided))
                        break;
                available &= ~domain->direct.avoided;
        }

        /* The sample has shut the gate, and behind it nothing runs. */
        if (r < 0 && domain->unit->reset_needs_stop)
                domain->direct.running = 0;
        return r;
}

static int arrange(Domain *domain, Reader *reader, const Plan *plan, const Orders *orders, uint64_t now_ns) {
        Outcome outcome = { 0 };
        Turn turn = { 0 };

        if (now_ns >= domain->turn_end_ns) {
                books_end_turn(&domain->books);
                domain->cursor = domain->next_cursor;
        }
        books_follow(&domain->books, plan, now_ns);

        outcome.direct =
                program_turn(domain, reader, plan, orders->paused || orders->obstacle, now_ns, &turn);
        if (outcome.direct == -ENXIO && !orders->obstacle && ++domain->lost_steps <= LOST_STEPS_MAX)
                return -ENXIO;
        domain->write_refused = outcome.direct == -EPERM && !slot_set_is_empty(plan->direct);
        outcome.perf = perf_open_missing(domain, reader->cpu, plan,
                                         slot_set_minus(turn.assignment.placed, plan->direct));

        outcome.counting = domain->perf.open;
        BIT_FOREACH(index, domain->direct.running)
                slot_set_add(&outcome.counting, domain->direct.counters[index].slot);

        bool whole = slot_set_within(turn.assignment.placed, outcome.counting);
        outcome.live = whole ? turn.live : outcome.counting;
        bool rotates = !slot_set_within(turn.live, turn.assignment.placed);
        books_begin_turn(&domain->books, outcome.counting, outcome.live,
                         rotates ? slot_set_minus(turn.live, plan->exact) : (SlotSet){ 0 });
        describe(domain, plan, orders, &outcome);

        bool settled = orders->obstacle || orders->paused ? !failed_to_free(domain, &outcome)
                                                          : slot_set_within(plan->wanted, outcome.live);
        domain->next_cursor = turn.next_cursor;
        domain->turn_end_ns = rotates && whole ? next_tick(orders->epoch_ns, TURN_NS, now_ns) : NSEC_NEVER;
        domain->retry_ns = settled ? NSEC_NEVER : next_tick(orders->epoch_ns, RETRY_NS, now_ns);
        domain->plan_version = plan->version;
        domain->orders_version = orders->version;
        domain->unarranged = false;
        return 0;
}

uint64_t domain_deadline(const Domain *domain) {
        return MIN(domain->poll_ns, MIN(domain->turn_end_ns, domain->retry_ns));
}

/* Not beside perf events: one that has stopped forces a publication after the read-back was skipped. */
static bool may_withhold(const Domain *domain, const Orders *orders) {
        return domain->direct.running && slot_set_is_empty(domain->perf.open) &&
               orders->urgent_round_ns <= domain->round_ns && orders->round_ns > domain->round_ns &&
               books_withheld(&domain->books) + 2 < LEDGER_WITHHELD_MAX &&
               orders->round_ns < next_tick(orders->epoch_ns, orders->batch_ns, domain->published_round_ns);
}

static void follow_reader(Domain *domain, const Reader *reader) {
        if (domain->cpu == reader->cpu)
                return;

        domain->cpu = reader->cpu;
        domain->lost_steps = 0;
        domain->unarranged = true;
        domain->direct.rdpmc_tried = 0;
        domain->direct.rdpmc_proven = false;
        domain->direct.rdpmc_refused_until_ns = 0;
        domain->direct.quickest_read_ns = NSEC_NEVER;
}

static void finish_step(Domain *domain, const Plan *plan, const Orders *orders, uint64_t now_ns,
                        bool verified) {
        LedgerStatus *status = &domain->books.state.status;
        bool counts = is_counting(domain);

        books_write_frame(&domain->books, orders->round_ns, now_ns,
                          orders->interval_round_ns > domain->interval_round_ns);
        domain->round_ns = orders->round_ns;
        domain->interval_round_ns = orders->interval_round_ns;
        domain->poll_ns = counts && plan->poll_ns != NSEC_NEVER ? now_ns + plan->poll_ns : NSEC_NEVER;

        if (!verified)
                return;

        status->access = domain->direct.running ? domain->direct.access
                                                : (counts ? DOMAIN_ACCESS_PERF : DOMAIN_ACCESS_NONE);
        status->due_ns = MIN(orders->next_round_ns, domain_deadline(domain)) + orders->batch_ns;
        domain->published_round_ns = orders->round_ns;
        publish(domain, domain->direct.running);
}

int domain_step(Domain *domain, Reader *reader, const Orders *orders, uint64_t now_ns) {
        const Plan *plan = hazard_acquire(domain->published_plan, &domain->plan);
        int r;

        follow_reader(domain, reader);
        domain->unarranged |= plan->version != domain->plan_version ||
                              orders->version != domain->orders_version ||
                              now_ns >= MIN(domain->turn_end_ns, domain->retry_ns);
        if (!domain->unarranged && orders->round_ns <= domain->round_ns && now_ns < domain->poll_ns)
                return 0;

        if (!TAKE_VALUE(domain->has_stepped, true)) {
                /* The first window starts here, so no Interval ends in this step. */
                domain->interval_round_ns = orders->interval_round_ns;
                if (domain->located)
                        resume_counters(domain, plan);
        }

        bool verify = domain->unarranged || !may_withhold(domain, orders);
        if (orders->obstacle) {
                discard(domain, is_counting(domain) && orders->obstacle->state != DOMAIN_IDLE
                                        ? DISCARD_OFFLINE
                                        : NO_DISCARD);
                books_advance(&domain->books, now_ns);
        } else {
                r = sample(domain, reader, &verify, &now_ns);
                if (r < 0)
                        return r;
        }

        if (domain->unarranged || domain->direct.needs_reset) {
                /* Once a register has been written, the published baselines would be wrong for a successor.
                 */
                if (claims_any(domain->books.record->claims) || domain->direct.running) {
                        books_write_frame(&domain->books, domain->round_ns, now_ns, false);
                        publish(domain, 0);
                }

                domain->unarranged = verify = true;
                r = arrange(domain, reader, plan, orders, now_ns);
                if (r < 0)
                        return r;
        }

        domain->lost_steps = 0;
        finish_step(domain, plan, orders, now_ns, verify);
        return 0;
}
