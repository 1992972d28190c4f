/* Reads CPUID. A hypervisor traps each call, so no leaf is read twice. */
#include "daemon/topology/identity.h"

#if defined(__x86_64__) || defined(__i386__)

#include <cpuid.h>
#include <sys/syscall.h>

#define BIT(index) (1U << (index))
#define EXTENDED 0x80000000U
#define XSTATE_AVX 0x06
#define XSTATE_AVX512 0xe6
#define XSTATE_TILE_DATA BIT(18)
#define ARCH_GET_XCOMP_SUPP 0x1021

typedef struct Leaf {
	unsigned a, b, c, d;
} Leaf;

static Leaf leaf_read(unsigned number, unsigned subleaf, unsigned last)
{
	Leaf leaf = {};

	if (number <= last)
		__cpuid_count(number, subleaf, leaf.a, leaf.b, leaf.c, leaf.d);
	return leaf;
}

/* The registers that the kernel saves: an instruction that uses any other faults. */
static unsigned saved_state(const Leaf *basic)
{
	unsigned low = 0, high;

	if (has_bits(basic->c, bit_OSXSAVE))
		__asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
	return low;
}

static unsigned features_of(const Leaf *basic, const Leaf *seven, const Leaf *seven_one)
{
	unsigned state = saved_state(basic);
	bool avx = has_bits(state, XSTATE_AVX), avx512 = has_bits(state, XSTATE_AVX512);
	const struct {
		CpuFeature feature;
		bool present;
	} rows[] = {
		{ FEATURE_SSE41, has_bits(basic->c, bit_SSE4_1) },
		{ FEATURE_AVX, avx && has_bits(basic->c, bit_AVX) },
		{ FEATURE_AVX2, avx && has_bits(seven->b, bit_AVX2) },
		{ FEATURE_AVX_VNNI, avx && has_bits(seven_one->a, BIT(4)) },
		{ FEATURE_AVX_VNNI_2, avx && has_bits(seven_one->d, BIT(4) | BIT(5)) },
		{ FEATURE_AVX512, avx512 && has_bits(seven->b, bit_AVX512F | bit_AVX512DQ |
								       bit_AVX512BW | BIT(31)) },
		{ FEATURE_AVX512_VNNI, avx512 && has_bits(seven->c, BIT(11)) },
		{ FEATURE_AVX512_BF16, avx512 && has_bits(seven_one->a, BIT(5)) },
		{ FEATURE_AVX512_FP16, avx512 && has_bits(seven->d, BIT(23)) },
		{ FEATURE_AMX, has_bits(seven->d, BIT(22) | BIT(24) | BIT(25)) },
		{ FEATURE_AMX_FP16, has_bits(seven_one->a, BIT(21)) },
	};
	unsigned features = 0;

	ARRAY_FOREACH(row, rows, ELEMENTSOF(rows))
		features |= row->present ? row->feature : 0;
	return features;
}

/* Asks without taking the grant, which would grow this process's signal frames. */
static bool kernel_allows_amx(void)
{
	uint64_t supported = 0;

	return syscall(SYS_arch_prctl, ARCH_GET_XCOMP_SUPP, &supported) == 0 &&
	       (supported & XSTATE_TILE_DATA);
}

bool x86_read(X86Cpu *ret_cpu)
{
	Leaf first = leaf_read(0, 0, 0), basic = leaf_read(1, 0, first.a);
	Leaf seven = leaf_read(7, 0, first.a), seven_one = leaf_read(7, 1, seven.a ? first.a : 0);
	unsigned last_extended = leaf_read(EXTENDED, 0, EXTENDED).a;
	X86Cpu cpu = {
		.family = (basic.a >> 8 & 0xf) + (basic.a >> 20 & 0xff),
		.model = (basic.a >> 4 & 0xf) | (basic.a >> 12 & 0xf0),
		.stepping = basic.a & 0xf,
		.features = features_of(&basic, &seven, &seven_one),
		.thread_bits = leaf_read(0xb, 0, first.a).a & 0x1f,
		.package_bits = leaf_read(0xb, 1, first.a).a & 0x1f,
		.hybrid = has_bits(seven.d, BIT(15)) ||
			  has_bits(leaf_read(EXTENDED + 0x26, 0, last_extended).a, BIT(30)),
	};

	memcpy(cpu.vendor, (unsigned[]){ first.b, first.d, first.c }, sizeof(cpu.vendor) - 1);
	for (unsigned i = 0; i < 3; i++) {
		Leaf part = leaf_read(EXTENDED + 2 + i, 0, last_extended);

		memcpy(cpu.brand + i * sizeof(part), &part, sizeof(part));
	}
	cpu.amx_allowed = (cpu.features & FEATURE_AMX) && kernel_allows_amx();
	*ret_cpu = cpu;
	return true;
}

#else

bool x86_read(X86Cpu *ret_cpu)
{
	return false;
}

#endif
