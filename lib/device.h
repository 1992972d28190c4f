/* Devices as --near names them, and the CPUs that the kernel says are local to one. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

typedef char DeviceName[128];

/* Before its number in the order of PCI addresses, as nvidia-smi has it. */
#define GPU_PREFIX "gpu:"

/* Gives the kernel's own spelling, such as pci:0000:3b:00.0, netdev:eth0 or block:nvme0n1. */
int device_parse(const char *text, DeviceName ret_name, Error *error);

/*
 * Of a bond, an array or a volume, those of all its members. None for a device that is on no bus.
 * Returns -ENODEV where there is no such device. `root` is "" but in tests.
 */
int device_local_cpus(const char *root, const char *name, IdSet *ret_cpus);
