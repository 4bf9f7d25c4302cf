/* Opening and mapping the ledger. */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "ledger/format.h"

/* The mapping is as long as the file can ever be, so that it never moves under a reader. */
static int ledger_map(int fd, int protection, Ledger **ret) {
        _cleanup_free_ Ledger *ledger = malloc(sizeof(Ledger));

        if (!ledger)
                return -ENOMEM;

        char *base =
                mmap(NULL, LEDGER_SIZE(LEDGER_DOMAINS_MAX), protection, MAP_SHARED | MAP_NORESERVE, fd, 0);
        if (base == MAP_FAILED)
                return errno_code();

        /* The file is mostly holes, which reading ahead would fill. */
        madvise(base, LEDGER_SIZE(LEDGER_DOMAINS_MAX), MADV_RANDOM);
        *ledger = (Ledger){
                .fd = fd,
                .header = (LedgerHeader *) base,
                .units = (LedgerUnit *) (base + LEDGER_UNITS_OFFSET),
                .history = base + LEDGER_HISTORY_OFFSET,
                .domains = base + LEDGER_DOMAINS_OFFSET,
        };
        *ret = TAKE_PTR(ledger);
        return 0;
}

void ledger_free(Ledger *ledger) {
        if (!ledger)
                return;

        munmap(ledger->header, LEDGER_SIZE(LEDGER_DOMAINS_MAX));
        close(ledger->fd);
        free(ledger);
}

int ledger_attach(int fd, Ledger **ret) {
        LedgerHeader header;

        if (pread(fd, &header, sizeof(header), 0) != sizeof(header) || header.version != LEDGER_VERSION ||
            header.domain_size != LEDGER_DOMAIN_SIZE)
                return -EPROTO;
        return ledger_map(fd, PROT_READ, ret);
}

LedgerDomain *ledger_domain(const Ledger *ledger, uint32_t index) {
        return (LedgerDomain *) (ledger->domains + index * LEDGER_DOMAIN_SIZE);
}

int ledger_reserve(Ledger *ledger, const void *start, size_t size) {
        return -posix_fallocate(ledger->fd, (const char *) start - (const char *) ledger->header,
                                (off_t) size);
}

/* Takes over the descriptor, which is -1 if opening it has just failed. */
static int map_for_writing(int opened, Ledger **ret) {
        if (opened < 0)
                return errno_code();

        int r = ledger_map(opened, PROT_READ | PROT_WRITE, ret);
        if (r < 0)
                close(opened);
        return r;
}

static int ledger_create(int opened, const char *identity, Ledger **ret) {
        _cleanup_(ledger_freep) Ledger *ledger = NULL;
        int r = map_for_writing(opened, &ledger);

        if (r < 0)
                return r;
        if (ftruncate(ledger->fd, (off_t) LEDGER_SIZE(0)) < 0)
                return errno_code();

        r = ledger_reserve(ledger, ledger->header, sizeof(LedgerHeader));
        if (r >= 0) /* readers look at the history's first page before anything is recorded */
                r = ledger_reserve(ledger, ledger->history, 4096);
        if (r < 0)
                return r;

        memcpy(ledger->header->magic, LEDGER_MAGIC, sizeof(ledger->header->magic));
        ledger->header->version = LEDGER_VERSION;
        ledger->header->domain_size = LEDGER_DOMAIN_SIZE;
        ledger->header->clock.speed = 1;
        TEXT_SET(ledger->header->identity, "%s", identity);
        *ret = TAKE_PTR(ledger);
        return 0;
}

/* -ENOENT if there is none to carry on with. */
static int ledger_reopen(const char *path, const char *identity, Ledger **ret) {
        _cleanup_(ledger_freep) Ledger *ledger = NULL;
        char aside[PATH_MAX];
        struct stat status;
        int r = map_for_writing(open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW), &ledger);

        if (r < 0)
                return r;
        if (fstat(ledger->fd, &status) < 0)
                return errno_code();

        const char *fault = status.st_uid != geteuid()
                                    ? "another user owns it"
                                    : ledger_find_fault(ledger, (uint64_t) status.st_size, identity);
        if (fault) {
                snprintf(aside, sizeof(aside), "%s.old", path);
                log_warning("Setting the ledger aside as %s: %s. Totals start from zero.", aside, fault);
                return rename(path, aside) < 0 ? errno_code() : -ENOENT;
        }
        if (fchmod(ledger->fd, 0600) < 0)
                return errno_code();

        /* Its last writer may have died within a change. */
        if (ledger->header->layout % 2)
                ledger_layout_end(ledger);
        *ret = TAKE_PTR(ledger);
        return 0;
}

/* It gets its name only once it is whole. */
static int ledger_create_at(const char *path, const char *identity, Ledger **ret) {
        _cleanup_(ledger_freep) Ledger *ledger = NULL;
        char draft[PATH_MAX];

        snprintf(draft, sizeof(draft), "%s.new", path);
        unlink(draft);
        int r = ledger_create(open(draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), identity, &ledger);
        if (r < 0)
                return r;
        if (rename(draft, path) < 0)
                return errno_code();

        *ret = TAKE_PTR(ledger);
        return 0;
}

int ledger_open(const char *path, const char *identity, Ledger **ret, Error *error) {
        int r = path ? ledger_reopen(path, identity, ret)
                     : ledger_create(memfd_create("ledger", MFD_CLOEXEC), identity, ret);

        if (r == -ENOENT && path)
                r = ledger_create_at(path, identity, ret);
        if (r < 0)
                return error_set(error, r, "Cannot open the ledger %s: %s", path ?: "in memory",
                                 strerror(-r));
        return 0;
}
