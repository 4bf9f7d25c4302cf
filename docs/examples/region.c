/* Measures the DRAM traffic of the whole machine during one region of a program.
 * Build: cc region.c $(pkg-config --cflags --libs libuncore) -o region */

#include <math.h>
#include <stdio.h>
#include <uncore.h>

static void region(void) {
        static volatile char memory[128 << 20];

        for (size_t i = 0; i < sizeof(memory); i += 64)
                memory[i]++;
}

static int report(const UncoreRecord *sample) {
        const UncoreRecord *dram = uncore_find_metric(sample, "dram_bandwidth", UNCORE_MACHINE);
        const char *reason = uncore_string(dram, "reason"), *caveat = uncore_string(dram, "caveat");

        if (isnan(uncore_number(dram, "volume"))) {
                fprintf(stderr, "No figure: %s\n", reason ? reason : uncore_error());
                return 1;
        }
        printf("%.0f bytes in %.6f s, %.1f GB/s, coverage %.0f%%%s\n", uncore_number(dram, "volume"),
               uncore_number(sample, "windowUSec") / 1e6, uncore_number(dram, "value") / 1e9,
               uncore_number(dram, "coverage") * 100,
               uncore_flag(sample, "simulated") ? " (simulated)" : "");
        if (caveat)
                printf("Caveat: %s\n", caveat);
        return 0;
}

int main(void) {
        Uncore *uncore = NULL;
        UncoreReply *reply = NULL;
        int status = 1, r = uncore_connect(NULL, &uncore);

        if (r == 0)
                r = uncore_begin(uncore, NULL, "dram_bandwidth", NULL);
        if (r == 0) {
                region();
                r = uncore_lap(uncore, false, &reply);
        }

        if (r == 0)
                status = report(uncore_reply_sample(reply));
        else
                fprintf(stderr, "%s\n", uncore_error());

        uncore_reply_free(reply);
        uncore_close(uncore);
        return status;
}
