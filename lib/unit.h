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
 * Tells the library to set the process's CPU mask and memory policy. The value is the policy's
 * mode, or 0 for none. The library then overwrites the value with UNIT_PLACED, so that it does not
 * undo a later taskset.
 */
#define UNIT_PLACE_VARIABLE "NUMAPIN_PLACE"
#define UNIT_PLACED '-'
