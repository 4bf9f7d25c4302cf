#pragma once

/* Gives back what only start-up needed: free heap, and the pages of code and constants. Most of those belong
 * to libraries that set themselves up and are never called again. A page that is needed returns from its
 * file. */
void memory_trim(void);
