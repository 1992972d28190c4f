/* Claims, between real processes on a real file. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/board.h"
#include "tests/unit/unit.h"

/* Far from the real clock, so that no reading is too slow. */
#define NOW (now + 3600 * USEC_PER_SEC)

static uint64_t now;
static int board;

/* A child that has done `work`, and stays. */
static pid_t spawn(void (*work)(uint32_t), uint32_t seat)
{
	pid_t pid = fork();

	if (pid == 0) {
		work(seat);
		raise(SIGSTOP);
		_exit(0);
	}
	assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
	return pid;
}

static void end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static Claims claims_at(uint64_t time)
{
	Claims claims;

	claims_read(board, time, &claims);
	return claims;
}

static void claim_and_shorten(uint32_t seat)
{
	claim_publish(board, seat, NOW + CLAIM_TIME_MAX);
	claim_publish(board, seat, NOW + seat * USEC_PER_MSEC);
}

static void test_a_claim_ends_by_itself_or_with_its_process(void **state)
{
	pid_t first = spawn(claim_and_shorten, 9), second = spawn(claim_and_shorten, 2);
	Claims both = claims_at(NOW), later = claims_at(NOW + 5 * USEC_PER_MSEC), left;

	end(first);
	left = claims_at(NOW);
	end(second);
	assert_true(both.count == 2 && claims_have(&both, 9) && claims_have(&both, 2));
	assert_true(later.count == 1 && claims_have(&later, 9));
	assert_true(left.count == 1 && claims_have(&left, 2) && !left.incomplete);
}

static void test_a_claim_for_too_long_is_none(void **state)
{
	pid_t pid = spawn(claim_and_shorten, 60000);
	Claims claims = claims_at(NOW);

	end(pid);
	assert_true(claims.count == 0 && !claims.incomplete);
}

static void lock_all(uint32_t seat)
{
	(void)fcntl(board, F_SETLK, &(struct flock){ F_RDLCK });
}

static void claim_many(uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		(void)fcntl(board, F_SETLK,
			    &(struct flock){ F_RDLCK, SEEK_SET,
					     (int64_t)((NOW >> 6) + 1 + i) << SEAT_BITS, 1 });
}

static void test_a_board_that_is_buried_in_locks_says_so(void **state)
{
	pid_t pid = spawn(lock_all, 0);
	Claims whole = claims_at(NOW), many;

	end(pid);
	pid = spawn(claim_many, 2 * CLAIMS_MAX);
	many = claims_at(NOW);
	end(pid);
	assert_true(whole.incomplete && many.incomplete);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_claim_ends_by_itself_or_with_its_process),
		cmocka_unit_test(test_a_claim_for_too_long_is_none),
		cmocka_unit_test(test_a_board_that_is_buried_in_locks_says_so),
	};

	now = now_usec();
	board = memfd_create("board", 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
