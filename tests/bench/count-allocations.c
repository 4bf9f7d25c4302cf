/* Preloaded into a program, this keeps the number of its allocations in the first eight bytes of the file
 * $ALLOCATIONS/PROGRAM, where a test can read it while the program runs. */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/macro.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t n, size_t size);
void *__libc_realloc(void *memory, size_t size);

static uint64_t before_start, *count = &before_start;

__attribute__((constructor)) static void map_count(void) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s/%s", getenv("ALLOCATIONS") ?: "", program_invocation_short_name);
        _cleanup_close_ int fd = open(path, O_RDWR | O_CLOEXEC);
        void *map =
                fd < 0 ? MAP_FAILED : mmap(NULL, sizeof(*count), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (map != MAP_FAILED)
                count = map;
}

static void *counted(void *memory) {
        __atomic_add_fetch(count, 1, __ATOMIC_RELAXED);
        return memory;
}

void *malloc(size_t size) {
        return counted(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size) {
        return counted(__libc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size) {
        return counted(__libc_realloc(ptr, size));
}
