/* Root can withdraw the right to use rdpmc at any moment, and the CPU then faults. The handler steps over
 * the instruction and returns, so a call that succeeds makes no system call. */

#include <linux/perf_event.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "host/linux.h"

/* The kernel allows rdpmc to a process that has mapped a core event, even one that never runs. */
void linux_request_rdpmc(Host *host) {
        struct perf_event_attr attr = {
                .size = sizeof(attr),
                .type = PERF_TYPE_HARDWARE,
                .config = PERF_COUNT_HW_INSTRUCTIONS,
                .disabled = 1,
                .exclude_kernel = 1,
        };

        if (linux_host(host)->rdpmc_mapping)
                return;

        _cleanup_close_ int fd = (int) syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd < 0)
                return;

        void *mapping = mmap(NULL, (size_t) getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
        if (mapping != MAP_FAILED)
                linux_host(host)->rdpmc_mapping = mapping;
}

void linux_release_rdpmc(Host *host) {
        if (linux_host(host)->rdpmc_mapping)
                munmap(TAKE_PTR(linux_host(host)->rdpmc_mapping), (size_t) getpagesize());
}

#if defined(__x86_64__) || defined(__i386__)

#ifdef __x86_64__
#define INSTRUCTION_POINTER REG_RIP
#else
#define INSTRUCTION_POINTER REG_EIP
#endif
#define RDPMC_LENGTH 2

/* A CPU refuses with SIGSEGV, and an emulator that lacks the instruction with SIGILL. */
static const int fault_signals[] = { SIGSEGV, SIGILL };
static struct sigaction earlier_actions[ELEMENTSOF(fault_signals)];

/* Set just around the instruction, and cleared early if it faults. */
static _Thread_local volatile sig_atomic_t executing;

static void on_fault(int number, siginfo_t *info, void *context) {
        bool from_cpu = info->si_code > 0;

        if (executing && from_cpu) {
                executing = false;
                ((ucontext_t *) context)->uc_mcontext.gregs[INSTRUCTION_POINTER] += RDPMC_LENGTH;
                return;
        }

        /* Not ours: let it happen again, to whoever had the signal before. */
        sigaction(number, &earlier_actions[number == fault_signals[1]], NULL);
        if (!from_cpu)
                raise(number);
}

static void install_handler(void) {
        struct sigaction action = { .sa_sigaction = on_fault,
                                    .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK };

        for (size_t i = 0; i < ELEMENTSOF(fault_signals); i++)
                sigaction(fault_signals[i], &action, &earlier_actions[i]);
}

static void guard_thread(void) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        static _Thread_local bool guarded;
        sigset_t faults;

        if (guarded)
                return;

        pthread_once(&once, install_handler);
        /* A fault whose signal is blocked kills the process. */
        sigemptyset(&faults);
        for (size_t i = 0; i < ELEMENTSOF(fault_signals); i++)
                sigaddset(&faults, fault_signals[i]);
        pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
        guarded = true;
}

int linux_rdpmc(Host *host, const uint32_t *indexes, size_t n, uint64_t *ret_values) {
        guard_thread();

        for (size_t i = 0; i < n; i++) {
                uint32_t index = indexes[i], low, high;

                __asm__ volatile("" : "+r"(index)); /* a bad pointer must fault outside the guard */
                executing = true;
                __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(index) : "memory");
                if (!executing)
                        return -EFAULT;
                executing = false;
                __asm__ volatile("" ::: "memory");
                ret_values[i] = (uint64_t) high << 32 | low;
        }
        return 0;
}

#else

int linux_rdpmc(Host *host, const uint32_t *indexes, size_t n, uint64_t *ret_values) {
        return -EFAULT;
}

#endif
