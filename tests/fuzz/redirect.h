/* Has the program's own readers of /proc read files that a fuzz target writes. */
#pragma once

/* While it is set, "/proc/..." stands for that path under this folder, and usleep() returns at
 * once. */
extern const char *redirect_root;
