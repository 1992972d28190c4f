#pragma once

/*
 * Ends every descendant of this process, which is their subreaper, and waits for them: first with
 * SIGTERM, then with SIGKILL.
 */
void reap_descendants(void);
