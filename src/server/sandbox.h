#pragma once

#include "base/macro.h"

#if defined(__SANITIZE_ADDRESS__) || THREAD_SANITIZER
#define SANDBOX_ADMITS_SANITIZER 1
#elif defined(__has_feature)
#define SANDBOX_ADMITS_SANITIZER __has_feature(address_sanitizer)
#else
#define SANDBOX_ADMITS_SANITIZER 0
#endif

/* From here on, any system call that serving does not need fails with EPERM. */
int sandbox_enter(void);
