#include <string.h>

#include "sampler/domain.h"

/* The kernel's clock and ours may differ this much without the event having been stopped. */
#define STOP_TOLERANCE_NS NSEC_PER_MSEC
#define CLOCK_DRIFT_DIVISOR 2000

enum {
        WORD_MEMBERS,
        WORD_ENABLED,
        WORD_RUNNING,
        WORD_COUNTS,
};

int perf_open_event(Host *host, const PerfTarget *target, const EventConfig *config, int leader) {
        int handle = host->ops->perf_open(host, target->type, config, target->cpu, leader);

        if (handle == -ENOENT && target->second_type != 0)
                return host->ops->perf_open(host, target->second_type, config, target->cpu, leader);
        return handle;
}

const char *perf_explain(int code) {
        switch (code) {
        case -EACCES:
        case -EPERM:
                return "permission denied. It takes CAP_PERFMON, or CAP_SYS_ADMIN where kernel.perf_event_paranoid is 3";
        case -EMFILE:
        case -ENFILE:
                return "no descriptors are left. Raise LimitNOFILE=";
        case -ENOENT:
        case -EINVAL:
        case -EOPNOTSUPP:
                return "the kernel has no such event, or cannot count these together";
        default:
                return strerrordesc_np(-code);
        }
}

static void close_batch(Domain *domain, unsigned leader) {
        Perf *perf = &domain->perf;
        SlotSet members = perf->events[leader].members;

        /* The leader last: closing it first would set the others running on their own. */
        SLOT_SET_FOREACH(slot, &members)
                if (slot != leader)
                        domain->host->ops->perf_close(domain->host, perf->events[slot].handle);
        domain->host->ops->perf_close(domain->host, perf->events[leader].handle);

        /* That may have been the start of a stop after all. */
        SLOT_SET_FOREACH(slot, &members)
                if (domain->books.accounts[slot].tally.serial == perf->events[slot].serial)
                        domain->books.accounts[slot].tally.enabled_ns += perf->events[leader].shortfall_ns;

        perf->open = slot_set_minus(perf->open, members);
        perf->leaders = slot_set_minus(perf->leaders, members);
        perf->starved = slot_set_minus(perf->starved, members);
}

static Discard judge_batch(const Perf *perf, const PerfEvent *batch, const uint64_t *words, int n_words,
                           uint64_t elapsed_ns) {
        double most = most_events(batch->top_rate, elapsed_ns);
        int word = WORD_COUNTS;

        if (n_words < 0)
                return DISCARD_IO_ERROR;

        SLOT_SET_FOREACH(slot, &batch->members) {
                /* The kernel splits a group whose CPU goes offline. */
                if (word >= n_words)
                        return DISCARD_FROZEN;

                uint64_t delta = words[word++] - perf->events[slot].count;
                if (delta > INT64_MAX || (batch->top_rate > 0 && (double) delta > most))
                        return DISCARD_IMPLAUSIBLE;
        }
        /* The kernel takes its deltas as signed, which halves their range. */
        return elapsed_ns > batch->wrap_ns / 2 ? DISCARD_LATE : NO_DISCARD;
}

static bool is_stopped(Host *host, const PerfEvent *batch, uint64_t enabled_ns) {
        uint64_t words[WORD_COUNTS + UNIT_EVENTS_MAX];

        return host->ops->perf_read(host, batch->handle, words, ELEMENTSOF(words)) < WORD_COUNTS ||
               words[WORD_ENABLED] == enabled_ns;
}

/* Returns whether the batch can stay open. */
static bool sample_batch(Domain *domain, PerfEvent *batch, Verdict *verdict) {
        uint64_t words[WORD_COUNTS + UNIT_EVENTS_MAX], highest = 0;
        const Unit *unit = domain->unit;
        Perf *perf = &domain->perf;
        Host *host = domain->host;

        uint64_t elapsed_ns = host_now(host) - batch->time_ns;
        int n_words = host->ops->perf_read(host, batch->handle, words, ELEMENTSOF(words));
        verdict->time_ns = host_now(host);

        Discard discard = judge_batch(perf, batch, words, n_words, verdict->time_ns - batch->time_ns);
        if (discard != NO_DISCARD) {
                domain->books.state.status.discards[discard]++;
                return false;
        }

        Reading reading = {
                .from_ns = batch->time_ns,
                .to_ns = verdict->time_ns,
                .span_ns = words[WORD_ENABLED] - batch->enabled_ns,
                .running_ns = words[WORD_RUNNING] - batch->running_ns,
        };
        /* Hotplug switches events off, for a moment or for good, and reads go on succeeding. What they
         * counted holds, and the rest of the time is a gap. */
        batch->shortfall_ns = elapsed_ns - MIN(elapsed_ns, reading.span_ns);
        bool has_gap = batch->shortfall_ns > STOP_TOLERANCE_NS + elapsed_ns / CLOCK_DRIFT_DIVISOR;
        bool stopped = has_gap && is_stopped(host, batch, words[WORD_ENABLED]);
        if (has_gap) {
                reading.to_ns = reading.from_ns + reading.span_ns;
                batch->shortfall_ns = 0;
        }
        domain->books.state.status.discards[DISCARD_FROZEN] += stopped;

        const uint64_t *count = words + WORD_COUNTS;
        SLOT_SET_FOREACH(slot, &batch->members) {
                reading.count = *count - perf->events[slot].count;
                perf->events[slot].count = *count++;
                highest = MAX(highest, perf->events[slot].count);
                books_credit(&domain->books, slot, &reading);
                if (has_gap)
                        domain->books.accounts[slot].credited = false;
        }

        bool starved = reading.running_ns == 0 && reading.span_ns > 0;
        perf->starved = starved ? slot_set_union(perf->starved, batch->members)
                                : slot_set_minus(perf->starved, batch->members);
        batch->enabled_ns = words[WORD_ENABLED];
        batch->running_ns = words[WORD_RUNNING];
        batch->time_ns = verdict->time_ns;

        /* Older drivers never reset a counter that sticks at the top, but a new event starts it from 0. */
        return !stopped && !(unit->saturates && unit->access_rule != ACCESS_RULE_DRIVER_OWNS &&
                             highest >= unit->reset_at / 2);
}

void perf_sample(Domain *domain, Verdict *verdict) {
        SlotSet leaders = domain->perf.leaders, starved = domain->perf.starved;

        SLOT_SET_FOREACH(leader, &leaders)
                if (!sample_batch(domain, &domain->perf.events[leader], verdict)) {
                        close_batch(domain, leader);
                        domain->unarranged = true;
                }
        domain->unarranged |= !slot_set_equal(starved, domain->perf.starved);
}

/* The events that go into one batch with this one. */
static SlotSet batch_around(const Unit *unit, const Plan *plan, SlotSet candidates, unsigned slot) {
        SlotSet batch = { 0 }, before;

        /* The exact ones apart, so that turns leave them alone. */
        if (plan->scheduled || unit->unlimited)
                return slot_set_has(&plan->exact, slot) ? slot_set_common(candidates, plan->exact)
                                                        : slot_set_minus(candidates, plan->exact);

        /* The kernel does the scheduling, and must be told no more than what belongs together. */
        slot_set_add(&batch, slot);
        do {
                before = batch;
                for (size_t i = 0; i < plan->n_groups; i++)
                        if (!slot_set_is_empty(slot_set_common(plan->groups[i], batch)))
                                batch = slot_set_union(batch, plan->groups[i]);
        } while (!slot_set_equal(before, batch));
        return slot_set_common(batch, candidates);
}

static bool batch_stays(const Domain *domain, const Plan *plan, SlotSet wanted, unsigned leader) {
        SlotSet members = domain->perf.events[leader].members;

        if (!slot_set_within(members, wanted))
                return false;
        SLOT_SET_FOREACH(slot, &members)
                if (domain->perf.events[slot].serial != plan->events[slot].serial)
                        return false;
        return plan->scheduled || domain->unit->unlimited ||
               slot_set_equal(members, batch_around(domain->unit, plan, wanted, leader));
}

void perf_close_others(Domain *domain, const Plan *plan, SlotSet wanted) {
        SlotSet leaders = domain->perf.leaders;

        SLOT_SET_FOREACH(leader, &leaders)
                if (!plan || !batch_stays(domain, plan, wanted, leader))
                        close_batch(domain, leader);
}

/* 0 where the unit's registers are not described. */
static uint64_t top_rate(const Domain *domain, const PlanEvent *event) {
        Setting setting = { 0 };

        if (domain->unit->ops->setting && domain->unit->access_rule == ACCESS_RULE_DIRECT &&
            !event->constraint.perf_only && !event->constraint.perf_counters)
                domain->unit->ops->setting(domain->unit, &domain->site,
                                           (unsigned) __builtin_ctz(event->constraint.counters),
                                           &event->config, &setting);
        return setting.top_rate;
}

static int open_batch(Domain *domain, const PerfTarget *target, const Plan *plan, SlotSet members) {
        unsigned leader = slot_set_next(&members, 0);
        Perf *perf = &domain->perf;
        PerfEvent *batch = &perf->events[leader];
        Host *host = domain->host;
        int r = 0;

        SLOT_SET_FOREACH(slot, &members) {
                const PlanEvent *event = &plan->events[slot];

                r = perf_open_event(host, target, &event->config, slot == leader ? -1 : batch->handle);
                if (r < 0 && slot == leader)
                        return r;
                if (r < 0)
                        break;

                perf->events[slot] =
                        (PerfEvent){ .handle = r, .serial = event->serial, .wrap_ns = NSEC_NEVER };
                slot_set_add(&batch->members, slot);
                batch->wrap_ns = MIN(batch->wrap_ns, event->constraint.wrap_ns);
                batch->top_rate = MAX(batch->top_rate, top_rate(domain, event));
        }

        if (r >= 0)
                r = host->ops->perf_enable(host, batch->handle);
        if (r < 0) {
                close_batch(domain, leader);
                return r;
        }

        batch->time_ns = host_now(host);
        SLOT_SET_FOREACH(slot, &members)
                books_start(&domain->books, slot, batch->time_ns);
        perf->open = slot_set_union(perf->open, members);
        slot_set_add(&perf->leaders, leader);
        return 0;
}

int perf_open_missing(Domain *domain, int cpu, const Plan *plan, SlotSet wanted) {
        SlotSet missing = slot_set_minus(wanted, domain->perf.open);
        int result = 0;

        if (slot_set_is_empty(missing))
                return 0;
        if (!domain->has_perf_target)
                return -ENOENT;

        PerfTarget target = { .type = domain->perf_type,
                              .second_type = domain->perf_second_type,
                              .cpu = cpu };
        SLOT_SET_FOREACH(slot, &missing) {
                SlotSet members = batch_around(domain->unit, plan, missing, slot);
                int r = open_batch(domain, &target, plan, members);

                result = result ?: r;
                missing = slot_set_minus(missing, members);
        }
        return result;
}
