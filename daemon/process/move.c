#include "daemon/process/move.h"

#include "lib/clock.h"

/* A job can create threads faster than they are moved, and other callers wait meanwhile. */
#define PASSES_MAX 32
#define TIME_LIMIT (250 * USEC_PER_MSEC)

typedef struct Pass {
	Move *move;
	const Topology *topology;
	Error *error;
	IdSet *images; /* of `before.masks`; empty until needed */
	IdSet image;
	pid_t process; /* the process whose threads are being moved */
	IdSet binding; /* that process's own binding, if it is kept */
	IdSet asked;   /* the binding before forbidden CPUs were removed */
	TaskFolder folder;
	unsigned number;
	unsigned newcomers; /* moved threads that the survey did not see */
	unsigned vanished;  /* listed threads that exited, and may have left unlisted ones */
} Pass;

void move_clear(Move *move)
{
	lease_clear(&move->draft);
	thread_masks_clear(&move->before);
	tasks_clear(&move->tasks);
	pid_list_clear(&move->skipped);
}

int move_survey(Move *move)
{
	int r = tasks_list(move->job, &move->tasks);
	IdSet cpus;

	thread_masks_clear(&move->before);
	ARRAY_FOREACH(task, move->tasks.items, move->tasks.count)
		if (r >= 0 && affinity_get(task->tid, &cpus) >= 0)
			r = thread_masks_add(&move->before, task->tid, &cpus);
	move->surveyed = true;
	thread_masks_sort(&move->before);
	move->reach = (IdSet){};
	ARRAY_FOREACH(mask, move->before.masks, move->before.mask_count)
		id_set_unite(&move->reach, mask);
	return r;
}

/* By the mask from before the move, where that is known. */
static void find_binding(Pass *pass, pid_t pid)
{
	Move *move = pass->move;
	const ThreadMask *known = thread_masks_find(&move->before, pid);
	IdSet mask = known ? move->before.masks[known->mask] : (IdSet){}, left;

	pass->process = pid;
	pass->binding = pass->asked = (IdSet){};
	if (id_set_is_empty(&move->bindings.allowed) || (!known && affinity_get(pid, &mask) < 0) ||
	    !is_own_binding(&move->bindings, pass->topology, pid, &mask))
		return;
	left = mask;
	id_set_intersect(&left, &move->bindings.allowed);
	if (2 * id_set_count(&left) <= id_set_count(&mask)) {
		move->bound.displaced = true;
		return;
	}
	pass->asked = mask;
	pass->binding = left;
	own_bindings_add(&move->bound, pid, &left);
}

static const IdSet *wanted_mask(Pass *pass, const Task *task, const ThreadMask *known,
				const IdSet *mask)
{
	const ThreadMasks *before = &pass->move->before;
	const Remap *remap = &pass->move->remap;

	if (pass->move->restoring) {
		known = known ?: thread_masks_find(before, task->process.pid);
		return before->mask_count ? &before->masks[known ? known->mask : 0] : mask;
	}
	if (task->process.pid != pass->process)
		find_binding(pass, task->process.pid);
	/* A thread whose CPUs are all offline has an empty mask. */
	if (!id_set_is_empty(&pass->binding) && !id_set_is_empty(mask)) {
		if (id_set_contains(&pass->binding, mask))
			return mask;
		if (id_set_contains(&pass->asked, mask) ||
		    (!id_set_contains(&remap->from, mask) && !id_set_contains(&remap->to, mask)))
			return &pass->binding;
	}
	if (known) {
		IdSet *image = &pass->images[known->mask];

		if (id_set_is_empty(image))
			*image = remap_mask(remap, pass->topology, &before->masks[known->mask]);
		return image;
	}
	if (id_set_equal(mask, &remap->from))
		return &remap->to;
	if (id_set_contains(&remap->to, mask))
		return mask;
	pass->image = remap_mask(remap, pass->topology, mask);
	return &pass->image;
}

static int refuse(Pass *pass, const Task *task, const IdSet *wanted, int code)
{
	Move *move = pass->move;

	move->refused++;
	if (code == -EPERM && !(move->strict && task->tid == move->job->process.pid))
		return pid_list_has(&move->skipped, task->process.pid)
			       ? 0
			       : pid_list_add(&move->skipped, task->process.pid);
	if (!move->strict)
		return 0;
	return error_set(pass->error, code == -EPERM ? code : -EIO,
			 "cannot move thread %d of process %d to CPUs %.200s: %s", task->tid,
			 task->process.pid, ID_SET_TEXT(wanted),
			 code == -EINVAL ? "its cpuset has none of them" : strerror(-code));
}

static int move_task(Pass *pass, const Task *task)
{
	Move *move = pass->move;
	const ThreadMask *known = thread_masks_find(&move->before, task->tid);
	/* The survey has just read its mask, and the next pass reads it back. */
	bool fresh = known && move->surveyed;
	const IdSet *wanted;
	IdSet mask, result;
	int r;

	if (fresh) {
		mask = move->before.masks[known->mask];
	} else if (affinity_get(task->tid, &mask) < 0) {
		pass->vanished++;
		return 0;
	}
	wanted = wanted_mask(pass, task, known, &mask);
	if (id_set_equal(wanted, &mask)) {
		id_set_unite(&move->reach, &mask);
		return 0;
	}
	r = task_check(task, move->job->uid, &pass->folder);
	if (r >= 0)
		r = affinity_set(task->tid, wanted);
	/* None of the CPUs that it once had may be left. */
	if (r == -EINVAL && move->restoring)
		r = affinity_set(task->tid, &pass->topology->cpus);
	/* The kernel clips a mask to the cpuset without a word. */
	if (r >= 0 && !fresh && (r = affinity_get(task->tid, &result)) >= 0) {
		id_set_unite(&move->reach, &result);
		if (id_set_equal(&result, &mask))
			return 0;
	}
	pass->vanished += r == -ESRCH;
	if (r < 0)
		return r == -ESRCH ? 0 : refuse(pass, task, wanted, r);
	if (move->moved++ == 0)
		move->first_moved = task->tid;
	pass->newcomers += !known;
	return 0;
}

static int run_pass(Pass *pass)
{
	Move *move = pass->move;
	bool listed = pass->number ? !pass->vanished && tasks_count(move->job) == move->tasks.count
				   : move->surveyed;
	int r = listed ? 0 : tasks_list(move->job, &move->tasks);

	move->refused = pass->newcomers = pass->vanished = 0;
	move->reach = (IdSet){};
	move->bound = (OwnBindings){ .displaced = move->bound.displaced };
	pass->process = 0;
	for (size_t i = 0; r >= 0 && i < move->tasks.count; i++)
		r = move_task(pass, &move->tasks.items[i]);
	task_folder_close(&pass->folder);
	move->surveyed = false;
	move->grew |= pass->newcomers > 0;
	return r;
}

/* A known thread that must be moved twice resets its own mask; more passes would not help. */
static bool is_stable(const Pass *pass)
{
	const Move *move = pass->move;

	if (pass->vanished && (move->moved || move->before.thread_count))
		return false;
	return (pass->number ? pass->newcomers : move->moved) == 0;
}

int move_run(Move *move, const Topology *topology, int (*refresh)(Move *move, void *userdata),
	     void *userdata, Error *error)
{
	_cleanup_(freep) IdSet *images = calloc(move->before.mask_count + 1, sizeof(IdSet));
	Pass pass = { move, topology, error, images };
	uint64_t deadline = now_usec() + TIME_LIMIT;
	int r;

	if (!images)
		return -ENOMEM;
	move->moved = 0;
	move->grew = false;
	for (;; pass.number++) {
		r = run_pass(&pass);
		if (r < 0 || is_stable(&pass) || pass.number == PASSES_MAX ||
		    (pass.number && now_usec() > deadline))
			return r;
		r = refresh(move, userdata);
		if (r < 0)
			return r;
	}
}
