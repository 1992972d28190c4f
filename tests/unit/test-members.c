/* Made-up tables for the rules, and real processes for the scan. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "daemon/process/members.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

/* Past the kernel's highest, so that no real process has one of these pids. */
#define BASE 5000000
#define ENTRY(pid_, parent_, start)                                                                \
	{                                                                                          \
		.id = { BASE + (pid_), (start) }, .parent = BASE + (parent_)                       \
	}
#define TABLE_OF(array)                                                                            \
	{                                                                                          \
		.entries = {(array), ELEMENTSOF(array) }                                           \
	}
#define LEASES_OF(...)                                                                             \
	&(Leases)                                                                                  \
	{                                                                                          \
		(const Lease *[]){ __VA_ARGS__ }, ELEMENTSOF(((const Lease *[]){ __VA_ARGS__ }))   \
	}

/* In the order of the pids. */
static const char *members_of(const ProcessTable *table, const Lease *lease)
{
	static char text[128];

	text[0] = '\0';
	ARRAY_FOREACH(entry, table->entries.items, table->entries.count)
		if (entry->owner == lease)
			text_append(text, sizeof(text), text[0] ? " %d" : "%d",
				    entry->id.pid - BASE);
	return text;
}

static void test_descendants_belong_to_the_nearest_lease(void **state)
{
	ProcessEntry entries[] = { ENTRY(1, 7, 50), ENTRY(2, 0, 1),  ENTRY(5, 2, 10),
				   ENTRY(6, 5, 20), ENTRY(7, 5, 30), ENTRY(8, 6, 40) };
	ProcessTable table = TABLE_OF(entries);
	Lease outer = { .process = entries[2].id }, inner = { .process = entries[3].id };

	members_assign(&table, LEASES_OF(&outer, &inner), NULL);
	assert_string_equal(members_of(&table, &outer), "1 5 7");
	assert_string_equal(members_of(&table, &inner), "6 8");
}

static void test_a_process_stays_where_it_was_seen_unless_a_lease_is_taken_for_it(void **state)
{
	ProcessEntry entries[] = { ENTRY(5, 0, 10), ENTRY(6, 5, 20), ENTRY(7, 5, 30),
				   ENTRY(9, 0, 15) };
	ProcessId seen[] = { entries[0].id, entries[1].id, entries[3].id };
	ProcessTable table = TABLE_OF(entries);
	Lease outer = { .process = seen[0], .members = { seen, 3 } },
	      inner = { .process = seen[0] };

	members_assign(&table, LEASES_OF(&outer, &inner), NULL);
	assert_string_equal(members_of(&table, &outer), "6 9");
	assert_string_equal(members_of(&table, &inner), "5 7");
}

static void test_a_reused_pid_and_another_namespace_claim_nothing(void **state)
{
	ProcessEntry entries[] = { ENTRY(4, 5, 5), ENTRY(5, 0, 10), ENTRY(6, 0, 20),
				   ENTRY(7, 0, 30) };
	ProcessTable table = TABLE_OF(entries);
	Lease job = { .process = entries[1].id }, ended = { .process = { BASE + 6, 19 } };
	Lease foreign = { .process = entries[3].id, .foreign = true };

	members_assign(&table, LEASES_OF(&job, &ended, &foreign), NULL);
	assert_string_equal(members_of(&table, &job), "5");
	assert_string_equal(members_of(&table, &ended), "");
	assert_null(entries[3].owner);
}

static void test_an_orphan_with_the_descriptor_brings_its_children(void **state)
{
	ProcessEntry entries[] = { ENTRY(6, 0, 20), ENTRY(7, 6, 30) };
	ProcessTable table = TABLE_OF(entries);
	Lease lease = { .id = "a", .process = { BASE + 5, 10 } };

	entries[0].clues = (Clues){ .is_orphan = true, .held = "a" };
	members_assign(&table, LEASES_OF(&lease), NULL);
	assert_string_equal(members_of(&table, &lease), "6 7");
}

static void test_a_scan_in_slices_finds_a_real_child(void **state)
{
	_cleanup_(process_table_clear) ProcessTable table = {};
	pid_t child = fork();
	unsigned slices = 1;
	const ProcessEntry *entry;
	ProcessEntry found = {};

	if (child == 0)
		_exit(pause());
	while (process_table_scan(&table, &(Leases){}, 0) == -EAGAIN)
		slices++;
	if ((entry = process_table_find(&table, child)))
		found = *entry;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	assert_int_equal(found.parent, getpid());
	assert_true(slices > table.entries.count);

	assert_int_equal(process_table_scan(&table, &(Leases){}, UINT64_MAX), 0);
	assert_null(process_table_find(&table, child));
	assert_false(process_is_alive(found.id));
}

static void *rest(void *tid)
{
	*(_Atomic pid_t *)tid = gettid();
	pause();
	return NULL;
}

static void test_a_refresh_finds_a_new_process_and_takes_no_thread_for_one(void **state)
{
	_cleanup_(process_table_clear) ProcessTable table = {};
	_cleanup_(lease_clear) Lease self = {};
	static _Atomic pid_t tid;
	pthread_t thread;
	pid_t child;

	assert_int_equal(process_table_refresh(&table, &(Leases){}), 0);
	child = fork();
	if (child == 0)
		_exit(0);
	assert_int_equal(pthread_create(&thread, NULL, rest, &tid), 0);
	while (!tid)
		sched_yield();
	assert_int_equal(process_table_refresh(&table, &(Leases){}), 0);
	assert_non_null(process_table_find(&table, child));
	assert_non_null(process_table_find(&table, getpid()));
	assert_null(process_table_find(&table, tid));

	self.process = process_table_find(&table, getpid())->id;
	members_assign(&table, LEASES_OF(&self), NULL);
	assert_int_equal(members_list(&table, &self, &self.members), 0);
	assert_int_equal(self.members.count, 2);
	assert_int_equal(self.members.items[0].pid, getpid());
	waitpid(child, NULL, 0);
	lease_clear(&self);
	assert_int_equal(members_list(&table, &self, &self.members), 0);
	assert_int_equal(self.members.count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_descendants_belong_to_the_nearest_lease),
		cmocka_unit_test(
			test_a_process_stays_where_it_was_seen_unless_a_lease_is_taken_for_it),
		cmocka_unit_test(test_a_reused_pid_and_another_namespace_claim_nothing),
		cmocka_unit_test(test_an_orphan_with_the_descriptor_brings_its_children),
		cmocka_unit_test(test_a_scan_in_slices_finds_a_real_child),
		cmocka_unit_test(test_a_refresh_finds_a_new_process_and_takes_no_thread_for_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
