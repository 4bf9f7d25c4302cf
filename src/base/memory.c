#include "base/memory.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/macro.h"

static int unmap_clean_pages(struct dl_phdr_info *object, size_t size, void *data) {
        uintptr_t page = (uintptr_t) getpagesize();

        /* Relocations in code would be lost with their pages. */
        for (size_t i = 0; i < object->dlpi_phnum; i++) {
                const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
                const ElfW(Dyn) *entry = (const void *) (object->dlpi_addr + segment->p_vaddr);

                for (; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
                        if (entry->d_tag == DT_TEXTREL ||
                            (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL)))
                                return 0;
        }

        for (size_t i = 0; i < object->dlpi_phnum; i++) {
                const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
                uintptr_t address = object->dlpi_addr + segment->p_vaddr;
                uintptr_t start = (address + page - 1) / page * page,
                          end = (address + segment->p_filesz) / page * page;

                if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
                        madvise((void *) start, end - start, MADV_DONTNEED);
        }
        return 0;
}

void memory_trim(void) {
        malloc_trim(0);
        dl_iterate_phdr(unmap_clean_pages, NULL);
}
