/* What the client, numapin-unit and the library agree on about a managed systemd unit. */
#pragma once

#define UNIT_SUFFIX ".service"
/* Of its name, which is the id of its lease's container. */
#define UNIT_ID_MAX 127
#define UNIT_DROP_IN "zz-numapin.conf"

/* In the drop-in: the options that were given to "numapin manage". */
#define UNIT_REQUEST_VARIABLE "NUMAPIN_UNIT_REQUEST"
/* What the unit's sandbox forbids, in words. */
#define UNIT_HINDERED_VARIABLE "NUMAPIN_HINDERED"
/*
 * Has the library give the process its mask, and the memory policy whose mode is the value; 0 sets
 * none. The library writes UNIT_PLACED over the value, so that a later taskset stands.
 */
#define UNIT_PLACE_VARIABLE "NUMAPIN_PLACE"
#define UNIT_PLACED '-'
