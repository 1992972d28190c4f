/* Reads the settings again in a thread, since looking their users up may take seconds. */
#pragma once

#include "daemon/base/worker.h"
#include "daemon/config/config.h"

/* Its owner fills in all but the worker. */
typedef struct Reloader {
	sd_event *event;
	const char *path;
	Config *config; /* that is replaced, unless the new settings are bad */
	void (*reloaded)(void *userdata);
	void *userdata;
	Worker *worker;
} Reloader;

/* The outcome goes to the log, and to systemd. */
void reloader_start(Reloader *reloader);
void reloader_clear(Reloader *reloader);
