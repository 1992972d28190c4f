/* A range of shared memory, in a System V segment or a file, whose policy outlives the process. */
#pragma once

#include "client/commands/numactl/policy.h"

typedef struct SegmentSettings {
	uint64_t offset;
	uint64_t length;  /* 0: up to the end */
	mode_t mode;      /* of what is created */
	unsigned project; /* for ftok() */
	bool huge;
} SegmentSettings;

typedef struct Segment {
	char *start; /* of the range; NULL while nothing is attached */
	size_t length, page_size;
	uint64_t offset;
	bool system_v;
} Segment;

/* Each creates what is missing, and first detaches what `segment` holds. */
int segment_attach_key(Segment *segment, const char *key_path, const SegmentSettings *settings,
		       Error *error);
int segment_attach_file(Segment *segment, const char *path, const SegmentSettings *settings,
			Error *error);
void segment_detach(Segment *segment);

/* Allocates every page and changes no byte, even while others write. */
int segment_touch(const Segment *segment, Error *error);

int segment_print_policies(const Segment *segment, Error *error);
int segment_print_nodes(const Segment *segment, Error *error);

/* Returns -EXDEV at the first page that has another policy, or lies where this one forbids. */
int segment_verify(const Segment *segment, const NodePolicy *policy, Error *error);
