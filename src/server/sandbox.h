#pragma once

/* From here on, any system call that serving does not need fails with EPERM. */
int sandbox_enter(void);
