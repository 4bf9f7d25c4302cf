/* cpu-devices DUMP MOUNTPOINT: a stand-in for /dev/cpu, which plain files cannot be because registers
 * overlap there.
 *
 * N/cpuid answers from the output of `cpuid -r`. N/msr is memory, apart for each CPU. Writing a number to
 * `tick` adds that many times its event's low byte to each enabled AMD uncore counter; `enabled` has a line
 * for each of those. */

#define FUSE_USE_VERSION 31
#include <fuse.h>
#include <stdio.h>

#include "base/text.h"
#include "host/host.h"

#define MSR_BASE 0xc0010000
#define MSR_COUNT 0x1000
#define FIRST_UNCORE 0x230
#define FIRST_UMC 0x800

typedef struct Leaf {
        uint64_t offset;
        CpuidLeaf value;
} Leaf;

static struct {
        Leaf *leaves;
        size_t n_leaves, capacity;
        uint64_t *msrs;
} cpus[CPUS_MAX];
static int n_cpus;

static uint32_t hex_after(const char *line, const char *label) {
        const char *at = strstr(line, label);

        return at ? (uint32_t) strtoul(at + strlen(label), NULL, 16) : 0;
}

static bool load(const char *path) {
        FILE *dump = fopen(path, "re");
        char line[256], *rest;

        while (dump && fgets(line, sizeof(line), dump) && n_cpus < CPUS_MAX) {
                if (startswith(line, "CPU"))
                        cpus[n_cpus++].msrs = calloc(MSR_COUNT, sizeof(uint64_t));
                if (n_cpus == 0 || !strstr(line, "eax="))
                        continue;

                __typeof__(&cpus[0]) cpu = &cpus[n_cpus - 1];
                uint64_t leaf = strtoull(line, &rest, 16);
                if (!cpu->msrs || !ARRAY_RESERVE(cpu->leaves, cpu->capacity, cpu->n_leaves + 1))
                        abort();
                cpu->leaves[cpu->n_leaves++] = (Leaf){
                        strtoull(rest, NULL, 16) << 32 | leaf,
                        { hex_after(line, "eax="), hex_after(line, "ebx="), hex_after(line, "ecx="),
                          hex_after(line, "edx=") },
                };
        }
        return dump && fclose(dump) == 0;
}

/* The CPU whose directory the path is in, or -1; and the rest of the path. */
static int split(const char *path, const char **ret_rest) {
        char *end;
        long cpu = strtol(path + 1, &end, 10);
        bool valid = end > path + 1 && cpu >= 0 && cpu < n_cpus;

        *ret_rest = valid ? end : path;
        return valid ? (int) cpu : -1;
}

static bool is_enabled(int cpu, size_t control) {
        return cpus[cpu].msrs[control] & BIT(control >= FIRST_UMC ? 31 : 22);
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file) {
        const char *rest;
        int cpu = split(path, &rest);

        if (streq(rest, cpu < 0 ? "/" : ""))
                *status = (struct stat){ .st_mode = S_IFDIR | 0755, .st_nlink = 2 };
        else if (streq(rest, cpu < 0 ? "/tick" : "/msr") || streq(rest, cpu < 0 ? "/enabled" : "/cpuid"))
                *status = (struct stat){ .st_mode = S_IFREG | 0600, .st_nlink = 1 };
        else
                return -ENOENT;
        return 0;
}

static int on_open(const char *path, struct fuse_file_info *file) {
        file->direct_io = 1;
        return 0;
}

static int list_enabled(char *buffer, size_t size) {
        size_t used = 0;

        for (int cpu = 0; cpu < n_cpus; cpu++)
                for (size_t control = FIRST_UNCORE; control < MSR_COUNT; control += 2)
                        if (is_enabled(cpu, control) && used + 64 < size)
                                used += (size_t) snprintf(buffer + used, size - used, "%d %zx %llx\n", cpu,
                                                          MSR_BASE + control,
                                                          (unsigned long long) cpus[cpu].msrs[control]);
        return (int) used;
}

static uint64_t *find_msr(int cpu, size_t size, off_t offset) {
        uint64_t index = (uint64_t) offset - MSR_BASE;

        return size == sizeof(uint64_t) && index < MSR_COUNT ? &cpus[cpu].msrs[index] : NULL;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset, struct fuse_file_info *file) {
        const char *rest;
        int cpu = split(path, &rest);

        if (cpu < 0)
                return offset == 0 ? list_enabled(buffer, size) : 0;

        if (streq(rest, "/msr")) {
                const uint64_t *msr = find_msr(cpu, size, offset);
                if (!msr)
                        return -EIO;
                memcpy(buffer, msr, size);
                return (int) size;
        }

        if (size != sizeof(CpuidLeaf))
                return -EINVAL;
        memset(buffer, 0, size);
        for (size_t i = 0; i < cpus[cpu].n_leaves; i++)
                if (cpus[cpu].leaves[i].offset == (uint64_t) offset)
                        memcpy(buffer, &cpus[cpu].leaves[i].value, size);
        return (int) size;
}

static void tick(uint64_t steps) {
        for (int cpu = 0; cpu < n_cpus; cpu++)
                for (size_t control = FIRST_UNCORE; control < MSR_COUNT; control += 2) {
                        uint64_t *pair = &cpus[cpu].msrs[control];

                        if (is_enabled(cpu, control))
                                pair[1] = (pair[1] + steps * (pair[0] & 0xff)) & BITS(47, 0);
                }
}

static int on_write(const char *path, const char *buffer, size_t size, off_t offset,
                    struct fuse_file_info *file) {
        const char *rest;
        char number[32];
        int cpu = split(path, &rest);

        if (cpu < 0) {
                snprintf(number, sizeof(number), "%.*s", (int) size, buffer);
                tick(strtoull(number, NULL, 10));
                return (int) size;
        }

        uint64_t *msr = find_msr(cpu, size, offset);
        if (!msr)
                return -EIO;
        memcpy(msr, buffer, size);
        return (int) size;
}

int main(int argc, char **argv) {
        static const struct fuse_operations operations = {
                .getattr = on_getattr,
                .open = on_open,
                .read = on_read,
                .write = on_write,
        };

        if (argc != 3 || !load(argv[1])) {
                fputs("Usage: cpu-devices DUMP MOUNTPOINT\n", stderr);
                return 2;
        }
        return fuse_main(4, ((char *[]){ argv[0], (char[]){ "-f" }, (char[]){ "-s" }, argv[2], NULL }),
                         &operations, NULL);
}
