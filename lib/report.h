/*
 * What a job's processes say of their hooks. A report is one read lock on the lease's page, whose
 * offset holds the fields. So it needs no right to write, ends with its process, outlasts the
 * service, and is read by a call that never waits.
 */
#pragma once

#include "lib/base.h"

/* The numbers are part of a report. */
typedef enum Hook {
	HOOK_GGML,
	HOOK_PYTORCH,
	HOOK_ONETBB,
	HOOK_OPENVINO,
	HOOK_ONNX_RUNTIME,
	HOOK_COUNT,
} Hook;

extern const char *const hook_names[HOOK_COUNT];

typedef struct Report {
	pid_t pid;
	pid_t own_pid;    /* in its own namespace */
	uint8_t hooks;    /* a bit for each active Hook */
	bool stopped;     /* a hook is disabled by an untested library */
	bool grows;       /* it would use more cores */
	bool claims;      /* it says on the board when it works */
	bool bounded;     /* numapin has bounded how long its OpenMP spins */
	uint16_t threads; /* that the hooks have lately set to work */
	uint16_t second;  /* of report_second(), when they last ran */
} Report;

static inline bool report_has_hooks(const Report *report)
{
	return report->hooks || report->stopped;
}

#define REPORTS_MAX 256
#define REPORT_NAME_MAX 64

typedef struct Reports {
	Report items[REPORTS_MAX];
	size_t count;
	char stopped_by[REPORT_NAME_MAX]; /* any bytes; set by reports_read_name() alone */
} Reports;

uint16_t report_second(void);

/* Replaces this process's report. Closing any descriptor of the page withdraws it. */
int report_publish(int page, const Report *report);

/* The library that has stopped a hook, in a lock for each four bytes. A process names only one. */
int report_publish_name(int page, const char *library);

/* Takes one of the job's parts for this process, unless another has it. */
bool report_take_part(int page, unsigned part);

/* Those of other processes, or as many as could be found in a short time. */
void reports_read(int page, Reports *ret_reports);

/* Fills in `stopped_by` from the first report that is `stopped`. */
void reports_read_name(int page, Reports *reports);
