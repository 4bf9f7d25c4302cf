/* Putting events into control registers, and keeping away from other users' counters. */

#include "sampler/domain.h"

/* What the control registers should hold. */
typedef struct Image {
        Control controls[LEDGER_CLAIMS_MAX];
        size_t n_controls;
        uint32_t counters;
} Image;

void direct_avoid(Direct *direct, unsigned counter, const Control *taken, uint64_t now_ns) {
        direct->avoided |= 1U << counter;
        direct->counters[counter].taken = *taken;
        direct->counters[counter].avoid_until_ns = now_ns + HOLD_OFF_NS;
}

uint32_t direct_available(Domain *domain, Reader *reader, uint64_t now_ns) {
        uint32_t n_counters = domain->site.counters;
        Direct *direct = &domain->direct;
        Claims claims;

        BIT_FOREACH(index, direct->avoided) {
                Counter *counter = &direct->counters[index];

                int r = direct_claims(domain, reader, &claims);
                if (r >= 0)
                        r = claims_check_free(&claims, &counter->taken);
                if (r == -EBUSY)
                        counter->avoid_until_ns = now_ns + HOLD_OFF_NS;
                else if (r >= 0 && now_ns >= counter->avoid_until_ns)
                        direct->avoided &= ~(1U << index);
        }

        return ~direct->avoided &
               (n_counters < domain->unit->info.counters ? (1U << n_counters) - 1 : ALL_COUNTERS);
}

static Control *image_find(Image *image, uint32_t reg) {
        for (Control *control = image->controls; control < image->controls + image->n_controls; control++)
                if (control->reg == reg)
                        return control;
        return NULL;
}

/* A counter that gets another event stops running. */
static void compose_image(Domain *domain, const Plan *plan, const Assignment *assignment, Image *image) {
        Direct *direct = &domain->direct;

        image->n_controls = image->counters = 0;
        BIT_FOREACH(index, assignment->used) {
                const PlanEvent *event = &plan->events[assignment->slot_of[index]];
                Counter *counter = &direct->counters[index];

                if (!event->direct)
                        continue;
                if (counter->serial != event->serial) {
                        direct->running &= ~(1U << index);
                        counter->slot = assignment->slot_of[index];
                        counter->serial = event->serial;
                        domain->unit->ops->setting(domain->unit, &domain->site, (unsigned) index,
                                                   &event->config, &counter->setting);
                }

                image->counters |= 1U << index;
                for (unsigned i = 0; i < counter->setting.n_controls; i++) {
                        const Control *needed = &counter->setting.controls[i];
                        Control *control = image_find(image, needed->reg);

                        if (control)
                                control->value |= needed->value;
                        else if (image->n_controls < LEDGER_CLAIMS_MAX)
                                image->controls[image->n_controls++] = *needed;
                }
        }
        direct->running &= image->counters;
}

/* Passes on the result of an access to a control, having noted another user if it met one. */
static int note_busy(Domain *domain, const Image *image, const Control *control, int result) {
        if (result == -EBUSY)
                BIT_FOREACH(index, image->counters)
                        if (counter_uses(&domain->direct.counters[index], control->reg)) {
                                direct_avoid(&domain->direct, (unsigned) index, control,
                                             host_now(domain->host));
                                domain->direct.running &= ~(1U << index);
                        }
        return result;
}

/* Goes on after a failure, so that as much as possible is freed. */
static int release_others(const Claims *claims, Image *image) {
        int result = 0;

        for (LedgerClaim *claim = claims->records; claim < claims->records + LEDGER_CLAIMS_MAX; claim++)
                if (claim->held && !image_find(image, claim->reg)) {
                        int r = claims_release(claims, claim);

                        result = result ?: r;
                }
        return result;
}

/* All are looked at before any is written, so that finding one taken leaves the rest untouched. */
static int check_new_controls(Domain *domain, const Claims *claims, const Image *image) {
        for (const Control *control = image->controls; control < image->controls + image->n_controls;
             control++) {
                int r = claims_check_free(claims, control);

                if (r < 0)
                        return note_busy(domain, image, control, r);
        }
        return 0;
}

/* Writes those whose stage, CONTROL_KEEP, 0 or CONTROL_GATE, is this one. Returns how many it wrote. */
static int write_controls(Domain *domain, const Claims *claims, const Image *image, ControlFlags stage) {
        int n_written = 0;

        for (const Control *control = image->controls; control < image->controls + image->n_controls;
             control++) {
                const LedgerClaim *claim = claims_find(claims, control->reg);

                if ((control->flags & (CONTROL_KEEP | CONTROL_GATE)) != stage ||
                    (claim && claim->value == control->value && claim->previous == control->value))
                        continue;

                int r = claims_set(claims, control);
                if (r < 0)
                        return note_busy(domain, image, control, r);
                n_written++;
        }
        return n_written;
}

static int reset_counter(Domain *domain, const Claims *claims, const Image *image, Counter *counter) {
        const Control *own = &counter->setting.controls[0];
        LedgerClaim *claim = claims_find(claims, own->reg);
        bool stop = domain->unit->reset_needs_stop;
        Host *host = domain->host;
        uint64_t value;

        int r = host->ops->port_read(host, claims->port, own->reg, &value);
        if (r >= 0 && !(claim && claim_confirm(claim, value)))
                r = -EBUSY;
        if (r >= 0 && stop)
                r = claims_release(claims, claim);
        if (r >= 0)
                r = host->ops->port_write(host, claims->port, counter->setting.reg, 0);
        counter->raw = 0;
        counter->time_ns = host_now(host);
        if (r >= 0 && stop)
                r = claims_set(claims, own);
        return note_busy(domain, image, own, r);
}

static int reset_counters(Domain *domain, const Claims *claims, const Image *image) {
        Direct *direct = &domain->direct;

        BIT_FOREACH(index, direct->needs_reset ? direct->running : 0) {
                Counter *counter = &direct->counters[index];

                if (counter->raw == 0 || counter->raw < domain->unit->reset_at)
                        continue;

                int r = reset_counter(domain, claims, image, counter);
                if (r < 0) {
                        direct->running &= ~(1U << index);
                        return r;
                }
        }
        direct->needs_reset = false;
        return 0;
}

static int start_counters(Domain *domain, Reader *reader, const Claims *claims, const Image *image) {
        Direct *direct = &domain->direct;
        uint32_t started = image->counters & ~direct->running;

        int r = started ? direct_read_baselines(domain, reader, started) : 0;
        if (r < 0)
                return r;

        direct->running |= started;
        r = reset_counters(domain, claims, image);
        if (r >= 0)
                r = write_controls(domain, claims, image, CONTROL_GATE);
        if (r < 0)
                return r;

        uint64_t opened_ns = host_now(domain->host);
        BIT_FOREACH(index, direct->running) {
                if (r > 0)
                        direct->counters[index].time_ns = opened_ns;
                books_start(&domain->books, direct->counters[index].slot, direct->counters[index].time_ns);
        }
        return 0;
}

int direct_program(Domain *domain, Reader *reader, const Plan *plan, const Assignment *assignment) {
        Claims claims;
        Image image;

        compose_image(domain, plan, assignment, &image);
        if (image.counters == 0 && !claims_any(domain->books.record->claims))
                return 0;

        int r = direct_claims(domain, reader, &claims);
        if (r >= 0)
                r = release_others(&claims, &image);
        if (r >= 0)
                r = check_new_controls(domain, &claims, &image);
        if (r >= 0)
                r = write_controls(domain, &claims, &image, CONTROL_KEEP);
        if (r >= 0)
                r = write_controls(domain, &claims, &image, 0);
        return r < 0 ? r : start_counters(domain, reader, &claims, &image);
}
