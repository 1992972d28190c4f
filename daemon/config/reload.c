#include "daemon/config/reload.h"

#include <systemd/sd-daemon.h>

#include "daemon/base/log.h"

typedef struct Reload {
	WorkerTask task;
	Reloader *reloader;
	Config config;
	int result;
	Error error;
} Reload;

static void load(WorkerTask *task)
{
	Reload *reload = (Reload *)task;

	reload->result = config_load(reload->reloader->path, &reload->config, &reload->error);
	if (reload->result >= 0)
		reload->result = config_resolve_users(&reload->config, &reload->error);
}

static void report(int result, const Error *error)
{
	if (result < 0)
		log_message(LOG_ERR, "%s; the old settings stay", error_message(error, result));
	else
		log_message(LOG_INFO, "reloaded the settings");
	(void)sd_notify(false, "READY=1");
}

static void apply(WorkerTask *task, bool closing)
{
	_cleanup_(freep) Reload *reload = (Reload *)task;
	Reloader *reloader = reload->reloader;
	Config old = *reloader->config;

	if (reload->result >= 0 && !closing) {
		*reloader->config = reload->config;
		reload->config = old;
		reloader->reloaded(reloader->userdata);
	}
	if (!closing)
		report(reload->result, &reload->error);
	config_clear(&reload->config);
}

void reloader_start(Reloader *reloader)
{
	Reload *reload = malloc(sizeof(*reload));
	int r = -ENOMEM;

	(void)sd_notify(false, "RELOADING=1");
	if (reload) {
		*reload = (Reload){ { load, apply }, reloader };
		r = worker_submit(&reloader->worker, reloader->event, &reload->task);
	}
	if (r < 0) {
		free(reload);
		report(r, NULL);
	}
}

void reloader_clear(Reloader *reloader)
{
	worker_free(reloader->worker);
}
