#include "follow/turn.h"

#include "follow/neighbours.h"

/* In CPU time. A thread that has rested has enough credit for a short request. */
#define TURN_TIME INT64_C(2000)
#define CREDIT_MAX INT64_C(20000)
#define DEBT_MAX INT64_C(3000)
/* After a long operation the wait is longer, or the thread would hardly wait at all. */
#define WAIT_PER_OPERATION 10U
#define WAIT_MAX (30 * USEC_PER_SEC)
/* Each look takes a CPU from the neighbour, so they grow rarer as its work goes on. */
#define WAIT_PER_STEP 16
#define STEP_MIN UINT64_C(500)
#define STEP_MAX UINT64_C(10000)

static PER_THREAD struct {
	uint64_t time, cpu_time;
	int64_t credit;
	uint64_t ran;    /* since the last call */
	uint64_t waited; /* since the job last had a core */
} account;

static void settle(unsigned ratio)
{
	uint64_t now = now_usec(), cpu_time = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	int64_t earned = (int64_t)((now - account.time) / MIN(ratio, TURN_RATIO_MAX));

	/* After a fork the clock starts again. */
	account.ran = cpu_time - MIN(account.cpu_time, cpu_time);
	account.credit += earned - (int64_t)account.ran;
	account.credit = MAX(MIN(account.credit, CREDIT_MAX), -DEBT_MAX);
	account.time = now;
	account.cpu_time = cpu_time;
}

bool turn_is_over(unsigned ratio)
{
	settle(ratio);
	return account.credit < 0;
}

void turn_wait(unsigned ratio, bool (*has_core)(void))
{
	uint64_t length = (TURN_TIME - account.credit) * MIN(ratio, TURN_RATIO_MAX);
	int saved = errno;

	if (account.waited)
		length = MAX(length, MIN(account.ran * MIN(ratio, WAIT_PER_OPERATION), WAIT_MAX));
	for (uint64_t until = account.time + length; now_usec() < until;) {
		uint64_t step = MIN(MAX(account.waited / WAIT_PER_STEP, STEP_MIN), STEP_MAX);

		if (has_core()) {
			account.waited = 0;
			break;
		}
		/* A signal ends it, since Python runs its handlers only between operations. */
		if (usleep(step) < 0)
			break;
		account.waited += step;
	}
	/* The looks are not charged to it. */
	account.cpu_time = clock_usec(CLOCK_THREAD_CPUTIME_ID);
	errno = saved;
}
