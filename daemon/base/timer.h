/* One-shot timers of the event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/clock.h"

/* How long one piece of a long task may keep the event loop from its callers. */
#define SLICE_TIME (2 * USEC_PER_MSEC)

/* Counts from now, and not from when the loop woke. `timer` is on CLOCK_MONOTONIC. */
static inline void timer_wake_in(sd_event_source *timer, uint64_t delay)
{
	(void)sd_event_source_set_time(timer, now_usec() + delay);
	(void)sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

/* It is off until timer_wake_in(), and may be `accuracy` late. */
static inline int timer_new(sd_event *event, uint64_t accuracy, sd_event_time_handler_t handler,
			    void *userdata, sd_event_source **ret_timer)
{
	return sd_event_add_time(event, ret_timer, CLOCK_MONOTONIC, UINT64_MAX, accuracy, handler,
				 userdata);
}
