/* What the CPU is, and what oneDNN can do on it. */
#pragma once

#include "daemon/topology/topology.h"

/* The steps of oneDNN's ladder of instruction sets. Each stands for all that the step needs. */
typedef enum CpuFeature {
	FEATURE_SSE41 = 1 << 0,
	FEATURE_AVX = 1 << 1,
	FEATURE_AVX2 = 1 << 2,
	FEATURE_AVX_VNNI = 1 << 3,
	FEATURE_AVX_VNNI_2 = 1 << 4,
	FEATURE_AVX512 = 1 << 5,
	FEATURE_AVX512_VNNI = 1 << 6,
	FEATURE_AVX512_BF16 = 1 << 7,
	FEATURE_AVX512_FP16 = 1 << 8,
	FEATURE_AMX = 1 << 9,
	FEATURE_AMX_FP16 = 1 << 10,
} CpuFeature;

static inline bool has_bits(unsigned word, unsigned bits)
{
	return (word & bits) == bits;
}

/* What CPUID says, alike on every core of a host. */
typedef struct X86Cpu {
	char vendor[13];
	char brand[49];
	unsigned family, model, stepping;
	unsigned features;
	unsigned thread_bits, package_bits; /* how wide a core and a package are in an APIC id */
	bool hybrid;
	bool amx_allowed; /* by the kernel */
} X86Cpu;

/* Returns false on another architecture. */
bool x86_read(X86Cpu *ret_cpu);

/* `cap` is the value of ONEDNN_MAX_CPU_ISA, or NULL. */
CpuIdentity x86_identity(const X86Cpu *cpu, const char *cap);

/* What -march takes for this model. NULL where it is unknown, or lacks some of its features. */
const char *x86_target(const X86Cpu *cpu);

/* This host's, without the model, on any architecture but x86. */
CpuIdentity other_identity(void);
