/* One-shot timers of the event loop. */
#pragma once

#include <systemd/sd-event.h>

#include "lib/clock.h"

/* Counts from now, and not from when the loop woke. `timer` is on CLOCK_MONOTONIC. */
static inline void timer_wake_in(sd_event_source *timer, uint64_t delay)
{
	(void)sd_event_source_set_time(timer, now_usec() + delay);
	(void)sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}
