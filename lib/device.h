/* Devices as --near names them, and the CPUs that the kernel says are local to one. */
#pragma once

#include "lib/error.h"
#include "lib/id-set.h"

typedef char DeviceName[128];

/* A GPU is "gpu:N", numbered by PCI address as in nvidia-smi. */
#define GPU_PREFIX "gpu:"

/* Gives the kernel's own spelling, such as pci:0000:3b:00.0, netdev:eth0 or block:nvme0n1. */
int device_parse(const char *text, DeviceName ret_name, Error *error);

/*
 * The CPUs local to a device. A bond, an array or a volume has those of all its members, and a
 * device on no bus has none. Returns -ENODEV if there is no such device. `root` is "" except in
 * tests.
 */
int device_local_cpus(const char *root, const char *name, IdSet *ret_cpus);
