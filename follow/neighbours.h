/* A process on the board: it claims its cores while it works, and sees who else does. */
#pragma once

#include "follow/moment.h"
#include "follow/split.h"

/* A preloaded library has its thread-local variables at fixed offsets. */
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))

/* One operation of a runtime. Zeroed, it is none. */
typedef struct Operation {
	uint64_t began, tick;
	uint64_t visit; /* the number of the visit to the board that it began with; else 0 */
	bool opens;     /* a request */
} Operation;

/* The board lies beside this page. */
void neighbours_attach(const char *page_path);
/* After a fork: the child has no claim. */
void neighbours_forget(void);

/* Reads the roster, if it has changed. Returns whether the job has a seat. */
bool neighbours_look(uint32_t seat, const Teams *teams);

/* `tick` is the time of the coarse clock. These are cheap, and take no lock that they would wait
 * for. A long one may begin 4 ms late. */
Operation neighbours_begin(uint64_t tick);
void neighbours_end(Operation operation);
/* Withdraws the claim, and looks at the others'. The next operation claims again. */
void neighbours_rest(void);
/* As the last operation has found it. */
Moment neighbours_moment(void);
