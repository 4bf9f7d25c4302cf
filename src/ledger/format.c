#include "ledger/format.h"

#include "base/text.h"

#define TERMINATED(array) (memchr(array, 0, sizeof(array)) != NULL)

/* Fletcher's two running sums over whole words: it finds damage, and costs a cycle a word. */
typedef struct Checksum {
        uint64_t sum, weighted;
} Checksum;

static inline void checksum_add(Checksum *checksum, const void *bytes, size_t size) {
        for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
                uint64_t word;

                memcpy(&word, (const char *) bytes + offset, sizeof(word));
                checksum->sum += word;
                checksum->weighted += checksum->sum;
        }
}

static uint64_t checksum_finish(const Checksum *checksum) {
        return (checksum->sum * UINT64_C(0x9e3779b97f4a7c15)) ^
               (checksum->weighted << 21 | checksum->weighted >> 43);
}

uint64_t ledger_state_checksum(const LedgerDomain *domain, const LedgerState *state) {
        size_t place = state->status.newest % LEDGER_RING_FRAMES;
        Checksum checksum = { .sum = 1 + domain->unit,
                              .weighted = (uint64_t) domain->id << 32 | domain->part };
        uint32_t n_slots = domain->frames[place].n_slots;

        checksum_add(&checksum, state, offsetof(LedgerState, checksum));
        checksum_add(&checksum, &domain->frames[place], sizeof(LedgerFrame));
        for (uint32_t slot = 0; slot < n_slots; slot++)
                checksum_add(&checksum, LEDGER_TALLY(domain, place, slot), sizeof(Tally));
        return checksum_finish(&checksum);
}

static uint32_t short_checksum(uint64_t seed, const void *bytes, size_t size) {
        Checksum checksum = { .sum = seed };

        checksum_add(&checksum, bytes, size);
        uint64_t wide = checksum_finish(&checksum);
        return (uint32_t) (wide ^ wide >> 32);
}

uint32_t ledger_event_checksum(uint32_t serial, const EventConfig *config) {
        return short_checksum(serial, config, sizeof(*config));
}

uint32_t ledger_claim_checksum(const LedgerClaim *claim) {
        const uint64_t words[] = { claim->reg, claim->flags, claim->busy, claim->readable };

        return short_checksum(1, words, sizeof(words));
}

static bool unit_is_whole(const LedgerUnit *unit, uint32_t last_serial) {
        if (!TERMINATED(unit->info.name) || unit->n_slots > UNIT_EVENTS_MAX)
                return false;

        for (const LedgerEvent *event = unit->events; event < unit->events + unit->n_slots; event++)
                if (event->serial != 0 &&
                    (event->serial > last_serial || !TERMINATED(event->caveat) ||
                     event->checksum != ledger_event_checksum(event->serial, &event->config)))
                        return false;
        return true;
}

static bool domain_is_whole(const LedgerDomain *domain, uint32_t n_units) {
        const LedgerState *state = &domain->states[domain->generation % 2];
        const LedgerStatus *status = &state->status;

        for (size_t place = 0; place < LEDGER_FRAMES; place++)
                if (domain->frames[place].n_slots > UNIT_EVENTS_MAX)
                        return false;
        /* A damaged claim would have us write a register that was never ours. */
        for (const LedgerClaim *claim = domain->claims; claim < domain->claims + LEDGER_CLAIMS_MAX; claim++)
                if (claim->held && claim->checksum != ledger_claim_checksum(claim))
                        return false;
        for (size_t counter = 0; counter < LEDGER_COUNTERS_MAX; counter++)
                if (state->baselines[counter].slot >= UNIT_EVENTS_MAX)
                        return false;

        return domain->unit < n_units && status->window_start < LEDGER_FRAMES &&
               status->window_end < LEDGER_FRAMES && TERMINATED(status->reason) &&
               state->checksum == ledger_state_checksum(domain, state);
}

const char *ledger_find_fault(const Ledger *ledger, uint64_t size, const char *identity) {
        static const char damaged[] = "it is damaged";
        const LedgerHeader *header = ledger->header;

        if (size < LEDGER_SIZE(0) || memcmp(header->magic, LEDGER_MAGIC, sizeof(header->magic)) != 0)
                return damaged;
        if (header->version != LEDGER_VERSION || header->domain_size != LEDGER_DOMAIN_SIZE)
                return "its version is unknown";
        if (!TERMINATED(header->identity) || !streq(header->identity, identity))
                return "it is from another machine or boot";
        if (header->n_units > UNITS_MAX || header->n_domains > LEDGER_DOMAINS_MAX)
                return damaged;
        /* The file grows before the count does. */
        if (size != LEDGER_SIZE(header->n_domains) && size != LEDGER_SIZE(header->n_domains + 1))
                return damaged;

        for (uint32_t unit = 0; unit < header->n_units; unit++)
                if (!unit_is_whole(&ledger->units[unit], header->last_serial))
                        return damaged;
        for (uint32_t index = 0; index < header->n_domains; index++)
                if (!domain_is_whole(ledger_domain(ledger, index), header->n_units))
                        return damaged;
        return NULL;
}
