/* What to measure next. Pure: no system call, clock or database. */
#pragma once

#include "daemon/probe/scope.h"
#include "daemon/probe/trials.h"

typedef struct Schedule {
	const Topology *topology;
	const Scope *scope;
	const Trials *trials;
	const Records *doubtful; /* to be measured again, whatever the search asks for */
	IdSet cpus;              /* that are free to use now */
	unsigned max_cores;      /* at a time */
	double tolerance;
} Schedule;

/*
 * Gives the most useful case that is still to be measured, so a probe may stop at any time. Returns
 * how many are known to be left, 0 at the end; their results may add more.
 */
size_t schedule_next(const Schedule *schedule, ProbeCase *ret_case);
